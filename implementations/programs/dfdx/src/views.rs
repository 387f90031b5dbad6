//! A request's views as dfdx tensors, whose strides come only from `permute` and `broadcast_like`.
//!
//! A tensor keeps a view's order of axes and its broadcasts, but not its gaps or reversals.

use std::cmp::Reverse;

use dfdx::prelude::*;

use crate::opconform::Array;

pub trait Element: Dtype {
    fn read(bytes: &[u8]) -> Self;
    fn write(self, bytes: &mut [u8]);
}

macro_rules! element {
    ($type:ty) => {
        impl Element for $type {
            fn read(bytes: &[u8]) -> Self {
                Self::from_le_bytes(bytes.try_into().unwrap())
            }

            fn write(self, bytes: &mut [u8]) {
                bytes.copy_from_slice(&self.to_le_bytes());
            }
        }
    };
}
element!(f32);
element!(f64);

/// A shape whose lengths are all given at run time.
pub trait Rank: Shape {
    /// A dense tensor, with `repeats` broadcast axes put before its own.
    fn repeated<E: Dtype>(device: &Cpu, data: Vec<E>, n: &[usize], repeats: usize) -> Of<Self, E>;

    /// Exchanges an axis with the next.
    fn swapped<E: Dtype>(tensor: Of<Self, E>, axis: usize) -> Of<Self, E>;
}

type Of<S, E> = Tensor<S, E, Cpu>;

impl Rank for () {
    fn repeated<E: Dtype>(device: &Cpu, data: Vec<E>, _: &[usize], _: usize) -> Of<Self, E> {
        device.tensor_from_vec(data, ())
    }

    fn swapped<E: Dtype>(_: Of<Self, E>, _: usize) -> Of<Self, E> {
        unreachable!()
    }
}

macro_rules! rank {
    ($shape:ty, $lower:ty $(, $axis:literal => $swap:ty)*) => {
        impl Rank for $shape {
            fn repeated<E: Dtype>(
                device: &Cpu,
                data: Vec<E>,
                n: &[usize],
                repeats: usize,
            ) -> Of<Self, E> {
                let shape = Self::from_concrete(&n.try_into().unwrap()).unwrap();
                if repeats == 0 {
                    return device.tensor_from_vec(data, shape);
                }
                <$lower>::repeated(device, data, &n[1..], repeats - 1)
                    .broadcast_like::<Self, Axis<0>>(&shape)
            }

            fn swapped<E: Dtype>(_tensor: Of<Self, E>, axis: usize) -> Of<Self, E> {
                match axis {
                    $($axis => _tensor.permute::<Self, $swap>(),)*
                    _ => unreachable!(),
                }
            }
        }
    };
}
rank!((usize,), ());
rank!((usize, usize), (usize,));
rank!((usize, usize, usize), (usize, usize), 0 => Axes3<1, 0, 2>, 1 => Axes3<0, 2, 1>);
rank!(
    (usize, usize, usize, usize),
    (usize, usize, usize),
    0 => Axes4<1, 0, 2, 3>,
    1 => Axes4<0, 2, 1, 3>,
    2 => Axes4<0, 1, 3, 2>
);

/// The offset of each element, with the last of these (length, stride) pairs moving fastest.
fn offsets(axes: impl Iterator<Item = (usize, isize)>) -> Vec<isize> {
    axes.fold(vec![0], |outer, (length, stride)| {
        let along = |start: isize| (0..length as isize).map(move |i| start + i * stride);
        outer.into_iter().flat_map(along).collect()
    })
}

pub struct Layout<'a> {
    shape: &'a [usize],
    strides: &'a [isize],
    /// The broadcast axes, and then the others from the slowest to the fastest.
    order: Vec<usize>,
    repeats: usize,
}

impl<'a> Layout<'a> {
    pub fn new(shape: &'a [usize], strides: &'a [isize], broadcast: &[usize]) -> Self {
        let mut order: Vec<usize> = (0..shape.len()).collect();
        order.sort_by_key(|axis| (!broadcast.contains(axis), Reverse(strides[*axis].abs())));
        let repeats = order.iter().filter(|axis| broadcast.contains(axis)).count();
        Self {
            shape,
            strides,
            order,
            repeats,
        }
    }

    /// `value` gives the element at an offset.
    pub fn tensor<S: Rank, E: Dtype>(&self, device: &Cpu, value: impl Fn(isize) -> E) -> Of<S, E> {
        let stored = self.order[self.repeats..].iter();
        let places = offsets(stored.map(|&axis| (self.shape[axis], self.strides[axis])));
        let data = places.into_iter().map(value).collect();
        let lengths: Vec<usize> = self.order.iter().map(|&axis| self.shape[axis]).collect();
        let mut tensor = S::repeated(device, data, &lengths, self.repeats);
        let mut order = self.order.clone();
        while let Some(at) = order.windows(2).position(|pair| pair[0] > pair[1]) {
            order.swap(at, at + 1);
            tensor = S::swapped(tensor, at);
        }
        tensor
    }
}

pub fn tensor<S: Rank, E: Element>(device: &Cpu, view: &Array) -> Of<S, E> {
    let is_broadcast = |axis: &usize| view.strides[*axis] == 0 && view.shape[*axis] > 1;
    let broadcast: Vec<usize> = (0..view.shape.len()).filter(is_broadcast).collect();
    let layout = Layout::new(&view.shape, &view.strides, &broadcast);
    layout.tensor(device, |offset| E::read(view.element(offset)))
}

pub fn store<E: Element>(values: Vec<E>, view: &mut Array) {
    let places = offsets(view.shape.iter().copied().zip(view.strides.clone()));
    assert_eq!(values.len(), places.len());
    for (value, offset) in values.into_iter().zip(places) {
        value.write(view.element_mut(offset));
    }
}
