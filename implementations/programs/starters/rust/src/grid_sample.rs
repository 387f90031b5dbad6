//! An example of a kernel with two operands: nearest grid_sample in 2-D and 3-D, with any strides.

use crate::opconform::{Array, Call, Declined};

/// An element of a float64, float32, bfloat16 or float16 array.
fn real_at(array: &Array, offset: isize) -> f64 {
    match (array.dtype.as_str(), array.element(offset)) {
        ("bfloat16", &[low, high]) => f32::from_le_bytes([0, 0, low, high]).into(),
        ("float16", &[low, high]) => {
            let bits = u32::from(u16::from_le_bytes([low, high]));
            let moved = bits >> 15 << 31 | (bits & 0x7fff) << 13;
            let top = if bits & 0x7c00 == 0x7c00 {
                0xff << 23
            } else {
                0
            }; // NaN or Inf
            f64::from(f32::from_bits(moved | top)) * 2f64.powi(127 - 15)
        }
        ("float32", bytes) => f32::from_le_bytes(bytes.try_into().unwrap()).into(),
        (_, bytes) => f64::from_le_bytes(bytes.try_into().unwrap()),
    }
}

/// The pixel that a grid value picks on an axis of n pixels, or None for a zero outside.
fn nearest_pixel(g: f64, n: f64, corners: bool, padding: &str) -> Option<isize> {
    let (low, span) = if corners { (0.0, n - 1.0) } else { (-0.5, n) };
    let mut c = low + (g + 1.0) / 2.0 * span;
    if padding == "reflection" && span > 0.0 {
        c = low + span - ((c - low).abs() % (2.0 * span) - span).abs();
    }
    if padding != "zeros" {
        c = c.clamp(0.0, n - 1.0);
    }
    // A half goes to the even pixel.
    let is_tie = c.fract().abs() == 0.5;
    let pixel = if is_tie {
        (c / 2.0).round() * 2.0
    } else {
        c.round()
    };
    (pixel >= 0.0 && pixel < n).then_some(pixel as isize)
}

pub fn grid_sample(call: &mut Call) -> Result<(), Declined> {
    let refused = |why: &str| Err(Declined::Refused(why.into()));
    if call.text("mode") != Some("nearest") {
        return Err(Declined::Unsupported("only nearest is written".into()));
    }
    let padding = call.text("padding_mode").unwrap_or("").to_owned();
    let corners = call.text("align_corners") == Some("1");
    let (x, grid, out) = (&call.x, &call.more["grid"], &mut call.out);
    let (rank, count) = (x.shape.len(), out.shape.iter().product());
    if !["zeros", "border", "reflection"].contains(&padding.as_str()) {
        return refused("there is no such padding_mode");
    }
    if !(4..=5).contains(&rank) || x.shape[2..].contains(&0) {
        return refused("expected two or three spatial axes, none of them empty");
    }
    if grid.shape.len() != rank || grid.shape[0] != x.shape[0] || grid.shape[rank - 1] != rank - 2 {
        return refused("the grid does not fit the input");
    }
    let is_float = x.dtype.contains("float") && x.item_size > 1;
    if count > 0 && !(is_float && x.dtype == grid.dtype) {
        return refused("the input and the grid must have one floating-point dtype");
    }
    for element in 0..count {
        let (mut rest, mut from, mut to, mut point) = (element, 0, 0, 0);
        for axis in (0..rank).rev() {
            let i = (rest % out.shape[axis]) as isize;
            rest /= out.shape[axis];
            to += i * out.strides[axis];
            if axis < 2 {
                from += i * x.strides[axis];
            }
            if axis != 1 {
                point += i * grid.strides[axis.saturating_sub(1)];
            }
        }
        // A point of the grid gives the last axis first.
        let source = (2..rank).rev().zip(0..).try_fold(from, |from, (axis, k)| {
            let g = real_at(grid, point + k * grid.strides[rank - 1]);
            let pixel = nearest_pixel(g, x.shape[axis] as f64, corners, &padding)?;
            Some(from + pixel * x.strides[axis])
        });
        match source {
            Some(from) => out.element_mut(to).copy_from_slice(x.element(from)),
            None => out.element_mut(to).fill(0),
        }
    }
    Ok(())
}
