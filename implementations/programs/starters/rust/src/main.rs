//! Build and check:  cargo build --release && opconform check exec:target/release/kernel

mod grid_sample;
mod max_pool;
mod opconform;

use opconform::{Call, Declined};

/// PyTorch's nearest index. The step and the product are rounded to f32, as they are there.
fn source_index(i: usize, in_size: usize, out_size: usize, scale: Option<f64>) -> usize {
    let step = scale.map_or(in_size as f32 / out_size as f32, |s| (1.0 / s) as f32);
    ((i as f32 * step) as usize).min(in_size - 1)
}

/// A kernel to replace: nearest resize of (N, C, ...) in any dtype, with any strides.
fn interpolate(call: &mut Call) -> Result<(), Declined> {
    if call.text("mode") != Some("nearest") {
        return Err(Declined::Unsupported("only nearest is written".into()));
    }
    let scales: Vec<f64> = call.list("scale_factor");
    let (x, out) = (&call.x, &mut call.out);
    if x.shape[1..].contains(&0) || out.shape[1..].contains(&0) {
        return Err(Declined::Refused("only the batch may be empty".into()));
    }
    for element in 0..out.shape.iter().product() {
        let (mut rest, mut from, mut to) = (element, 0, 0);
        for axis in (0..out.shape.len()).rev() {
            let i = rest % out.shape[axis];
            let j = match axis {
                0 | 1 => i,
                _ => {
                    let scale = scales.get(axis - 2).copied();
                    source_index(i, x.shape[axis], out.shape[axis], scale)
                }
            };
            rest /= out.shape[axis];
            from += j as isize * x.strides[axis];
            to += i as isize * out.strides[axis];
        }
        out.element_mut(to).copy_from_slice(x.element(from));
    }
    Ok(())
}

fn kernel(call: &mut Call) -> Result<(), Declined> {
    match call.op.as_str() {
        "interpolate" => interpolate(call),
        "grid_sample" => grid_sample::grid_sample(call),
        "max_pool2d" => max_pool::max_pool2d(call),
        op => Err(Declined::Unsupported(format!("kernel has no arm for {op}"))),
    }
}

/// List the operators that are yours. Only those are checked.
fn main() -> std::io::Result<()> {
    let operators = "interpolate,max_pool2d,grid_sample";
    opconform::serve(operators, "the Rust starter", kernel)
}
