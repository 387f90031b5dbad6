//! Serves dfdx's upscale2d as `resize` and `resize_backward` under the convention dfdx.
//!
//! Build and check:  cargo install --path . && opconform check dfdx

#[path = "../../starters/rust/src/opconform.rs"]
mod opconform;
mod views;

use std::panic::{self, AssertUnwindSafe};

use dfdx::prelude::*;
use opconform::{Call, Declined};
use views::Layout;

const TYPES: &str = "it upscales 3-D and 4-D float32 and float64";

/// Both operators for one element type and one rank, which in dfdx are types.
macro_rules! upscale {
    ($call:expr, $element:ty, $shape:ty) => {{
        let (call, device) = ($call, Cpu::default());
        let given: Tensor<$shape, $element, Cpu> = views::tensor(&device, &call.x);
        let is_nearest = call.text("mode") == Some("nearest");
        if call.op == "resize" {
            let (h, w) = plane(&call.out.shape);
            match is_nearest {
                true => given.upscale2d_like(NearestNeighbor, h, w).as_vec(),
                false => given.upscale2d_like(Bilinear, h, w).as_vec(),
            }
        } else {
            // No request describes the forward input, so its axes lie as the gradient's do.
            let layout = Layout::new(&call.out.shape, &call.x.strides, &call.list("broadcast"));
            let x: Tensor<$shape, $element, Cpu> = layout.tensor(&device, |_| 1.0);
            let (h, w) = plane(&call.x.shape);
            let y = match is_nearest {
                true => x.leaky_trace().upscale2d_like(NearestNeighbor, h, w),
                false => x.leaky_trace().upscale2d_like(Bilinear, h, w),
            };
            (y * given).sum::<Rank0, _>().backward().get(&x).as_vec()
        }
    }};
}

fn plane(shape: &[usize]) -> (usize, usize) {
    (shape[shape.len() - 2], shape[shape.len() - 1])
}

fn compute(call: &mut Call) -> Result<(), Declined> {
    type Chw = (usize, usize, usize);
    type Nchw = (usize, usize, usize, usize);
    match (call.x.dtype.as_str(), call.x.shape.len()) {
        ("float32", 3) => views::store(upscale!(&*call, f32, Chw), &mut call.out),
        ("float32", 4) => views::store(upscale!(&*call, f32, Nchw), &mut call.out),
        ("float64", 3) => views::store(upscale!(&*call, f64, Chw), &mut call.out),
        ("float64", 4) => views::store(upscale!(&*call, f64, Nchw), &mut call.out),
        _ => return unsupported(TYPES),
    }
    Ok(())
}

fn unsupported(reason: &str) -> Result<(), Declined> {
    Err(Declined::Unsupported(reason.into()))
}

fn kernel(call: &mut Call) -> Result<(), Declined> {
    if call.text("convention") != Some("dfdx") {
        return unsupported("it follows the convention dfdx");
    }
    if !matches!(call.text("mode"), Some("nearest" | "bilinear")) {
        return Err(Declined::Refused("it has no such mode".into()));
    }
    let (from, to) = (&call.x.shape, &call.out.shape);
    if !matches!(from.len(), 3 | 4) {
        return unsupported(TYPES);
    }
    let leading = from.len() - 2;
    if from.len() != to.len() || from[..leading] != to[..leading] {
        return Err(Declined::Refused("only height and width can change".into()));
    }
    if from[leading..].contains(&0) || to[leading..].contains(&0) {
        return Err(Declined::Refused("an image cannot be empty".into()));
    }
    if from.contains(&0) {
        return unsupported("dfdx panics on reading or summing an empty tensor");
    }
    // The crate states its one limit as an assertion. Any other panic ends the program.
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| compute(call)));
    outcome.unwrap_or_else(|payload| match payload.downcast_ref::<String>() {
        Some(message) if is_limit(message) => unsupported("dfdx panics if an axis shrinks"),
        _ => panic::resume_unwind(payload),
    })
}

fn is_limit(message: &str) -> bool {
    message.contains("must be larger than input")
}

fn main() -> std::io::Result<()> {
    let report = panic::take_hook();
    panic::set_hook(Box::new(move |panic| {
        if !is_limit(&panic.to_string()) {
            report(panic);
        }
    }));
    opconform::serve("resize,resize_backward", "dfdx 0.13.0", kernel)
}
