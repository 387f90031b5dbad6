//! An example of a kernel with two results: max_pool2d in float32, with any strides.

use crate::opconform::{Array, Call, Declined};

struct Axis {
    in_size: isize,
    kernel: isize,
    stride: isize,
    padding: isize,
    dilation: isize,
}

impl Axis {
    /// PyTorch's number of windows, or 0 for arguments that it refuses.
    fn window_count(&self, ceil_mode: bool) -> isize {
        let sizes = [self.in_size, self.kernel, self.stride, self.dilation];
        let reach = self.dilation * (self.kernel - 1) + 1;
        let overhang = if ceil_mode { self.stride - 1 } else { 0 };
        let room = self.in_size + 2 * self.padding + overhang - reach;
        if sizes.iter().any(|&n| n < 1)
            || !(0..=self.kernel / 2).contains(&self.padding)
            || room < 0
        {
            return 0;
        }
        let last = room / self.stride;
        // The last window must start before the padding on the right.
        if ceil_mode && last * self.stride >= self.in_size + self.padding {
            last
        } else {
            last + 1
        }
    }

    /// The sources of one window that lie inside the input.
    fn taps(&self, window: usize) -> impl Iterator<Item = isize> + '_ {
        let start = window as isize * self.stride - self.padding;
        let every = (0..self.kernel).map(move |tap| start + tap * self.dilation);
        every.filter(|source| (0..self.in_size).contains(source))
    }
}

/// The offset of an element, given its number in row-major order over the first `rank` axes.
fn place(array: &Array, rank: usize, mut element: usize) -> isize {
    let mut offset = 0;
    for axis in (0..rank).rev() {
        offset += (element % array.shape[axis]) as isize * array.strides[axis];
        element /= array.shape[axis];
    }
    offset
}

pub fn max_pool2d(call: &mut Call) -> Result<(), Declined> {
    let refused = |why: &str| Err(Declined::Refused(why.into()));
    let rank = call.x.shape.len();
    if call.x.dtype != "float32" {
        return Err(Declined::Unsupported("only float32 is written".into()));
    }
    if !(3..=4).contains(&rank) || call.x.shape[rank - 3] == 0 {
        return refused("expected (N, C, H, W) or (C, H, W), with some channel");
    }
    let [h, w] = [0, 1].map(|i| Axis {
        in_size: call.x.shape[rank - 2 + i] as isize,
        kernel: call.list("kernel_size")[i],
        stride: call.list("stride")[i],
        padding: call.list("padding")[i],
        dilation: call.list("dilation")[i],
    });
    let ceil_mode = call.text("ceil_mode") == Some("1");
    let [height, width] = [&h, &w].map(|axis| axis.window_count(ceil_mode) as usize);
    if height == 0 || width == 0 {
        return refused("these arguments give no window");
    }
    // The destination has PyTorch's shape. Comparing yours with it gets yours checked.
    if call.out.shape[rank - 2..] != [height, width] {
        return refused("it gives another output size");
    }
    let (x, out) = (&call.x, &mut call.out);
    let mut indices = call.more.get_mut("indices"); // only with return_indices
    for element in 0..out.shape.iter().product() {
        let plane = place(x, rank - 2, element / width / height);
        let (mut best, mut winner) = (f32::NEG_INFINITY, -1);
        for i in h.taps(element / width % height) {
            for j in w.taps(element % width) {
                let from = plane + i * x.strides[rank - 2] + j * x.strides[rank - 1];
                let value = f32::from_le_bytes(x.element(from).try_into().unwrap());
                // The last NaN wins, and otherwise the first maximum.
                if winner < 0 || value > best || value.is_nan() {
                    (best, winner) = (value, (i * w.in_size + j) as i64);
                }
            }
        }
        let to = place(out, rank, element);
        out.element_mut(to).copy_from_slice(&best.to_le_bytes());
        if let Some(indices) = &mut indices {
            let to = place(indices, rank, element);
            indices
                .element_mut(to)
                .copy_from_slice(&winner.to_le_bytes());
        }
    }
    Ok(())
}
