//! Serves kernels to `opconform check exec:PROGRAM`, over version 1 of its protocol.
//!
//! Standard output carries the replies, so print with `eprintln!`. That is shown on a crash.
#![allow(dead_code)]

use std::collections::HashMap;
use std::fmt::Debug;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::str::FromStr;

const ALIGNMENT: usize = 64;

pub enum Declined {
    /// The call has no meaning, and PyTorch refuses it too.
    Refused(String),
    /// The call is fine, but this kernel does not do it.
    Unsupported(String),
}

/// A view inside a guarded buffer. Strides count elements, and may be 0 or negative.
#[derive(Default)]
pub struct Array {
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub item_size: usize,
    storage: Vec<u8>,
    start: usize,
    first: usize,
}

impl Array {
    fn place(&self, offset: isize) -> std::ops::Range<usize> {
        let at = self
            .first
            .wrapping_add_signed(offset * self.item_size as isize);
        at..at + self.item_size
    }

    /// The little-endian bytes of the element at `i * strides[0] + j * strides[1] + ...`.
    pub fn element(&self, offset: isize) -> &[u8] {
        &self.storage[self.place(offset)]
    }

    pub fn element_mut(&mut self, offset: isize) -> &mut [u8] {
        let place = self.place(offset);
        &mut self.storage[place]
    }

    /// The first element, for a kernel that takes a pointer.
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.storage.as_mut_ptr().wrapping_add(self.first)
    }

    fn buffer(&self) -> &[u8] {
        &self.storage[self.start..]
    }
}

#[derive(Default)]
pub struct Call {
    pub op: String,
    /// The input, or the incoming gradient. `full` has none.
    pub x: Array,
    /// The destination. `fill_` has none, and writes to `x`.
    pub out: Array,
    fields: HashMap<String, String>,
}

impl Call {
    pub fn text(&self, name: &str) -> Option<&str> {
        self.fields.get(name).map(String::as_str)
    }

    /// The entries of a comma-separated field: none if the call has no such field.
    pub fn list<T: FromStr>(&self, name: &str) -> Vec<T>
    where
        T::Err: Debug,
    {
        let entries = self.text(name).unwrap_or("").split_terminator(',');
        entries.map(|entry| entry.parse().expect(name)).collect()
    }

    fn receive(&self, name: &str, input: &mut impl Read) -> io::Result<Array> {
        let number = |part: &str| self.list(&format!("{name}.{part}")).pop();
        let (Some(bytes), Some(offset)): (Option<usize>, _) = (number("bytes"), number("offset"))
        else {
            return Ok(Array::default());
        };
        // Each dtype but bool has its width in bits in its name.
        let mut numbers = self
            .text("dtype")
            .unwrap_or("")
            .split(|c: char| !c.is_ascii_digit());
        let item_size = numbers.find_map(|bits| bits.parse().ok()).unwrap_or(8usize) / 8;
        let mut storage = vec![0; bytes + ALIGNMENT];
        let start = (storage.as_ptr() as usize).wrapping_neg() % ALIGNMENT;
        storage.truncate(start + bytes);
        input.read_exact(&mut storage[start..])?;
        Ok(Array {
            shape: self.list(&format!("{name}.shape")),
            strides: self.list(&format!("{name}.strides")),
            item_size,
            storage,
            start,
            first: start + offset * item_size,
        })
    }
}

fn first_line(text: &str) -> String {
    text.chars().take_while(|&c| c != '\n').take(500).collect()
}

/// Answers calls until standard input ends. `operators` is a list such as "interpolate,pad",
/// and `about` names the kernels and their version in reports.
pub fn serve(
    operators: &str,
    about: &str,
    mut kernel: impl FnMut(&mut Call) -> Result<(), Declined>,
) -> io::Result<()> {
    let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
    let mut line = String::new();
    if input.is_terminal() || input.read_line(&mut line)? == 0 || line != "opconform 1\n" {
        eprintln!("run this program with: opconform check exec:PROGRAM");
        std::process::exit(2);
    }
    writeln!(output, "serves 1 {operators} {}", first_line(about))?;
    loop {
        output.flush()?;
        line.clear();
        if input.read_line(&mut line)? == 0 {
            return Ok(());
        }
        let mut words = line.split_whitespace();
        let mut call = Call {
            op: words.next().unwrap_or("").into(),
            ..Call::default()
        };
        for (name, value) in words.filter_map(|word| word.split_once('=')) {
            call.fields.insert(name.into(), value.into());
        }
        call.x = call.receive("x", &mut input)?;
        call.out = call.receive("out", &mut input)?;
        let result = if operators.split(',').any(|name| name == call.op) {
            kernel(&mut call)
        } else {
            Err(Declined::Unsupported("not offered".into()))
        };
        match result {
            Ok(()) => {
                let (x, out) = (call.x.buffer(), call.out.buffer());
                writeln!(output, "ok {}", x.len() + out.len())?;
                output.write_all(x)?;
                output.write_all(out)?;
                writeln!(output, "opconform end")?;
            }
            Err(Declined::Refused(why)) => writeln!(output, "refused {}", first_line(&why))?,
            Err(Declined::Unsupported(why)) => {
                writeln!(output, "unsupported {}", first_line(&why))?
            }
        }
    }
}
