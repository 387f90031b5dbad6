//! Serves kernels to `opconform check exec:PROGRAM`, over version 2 of its protocol.
//!
//! Standard output carries the replies, so print with `eprintln!`. That is shown on a crash.
#![allow(dead_code)]

use std::collections::HashMap;
use std::fmt::Debug;
use std::io::{self, BufRead, IsTerminal, Read, Write};
use std::str::FromStr;

const ALIGNMENT: usize = 64;
/// A multiple of every system's page size.
const PAGE: usize = 65536;

#[cfg(unix)]
fn set_readable(page: *mut u8, readable: bool) {
    extern "C" {
        fn mprotect(address: *mut u8, length: usize, protection: i32) -> i32;
    }
    // SAFETY: the page lies in an array's own storage, outside the buffer that it hands out.
    let status = unsafe { mprotect(page, PAGE, if readable { 3 } else { 0 }) };
    assert_eq!(status, 0, "cannot change the protection of a page");
}

#[cfg(not(unix))]
fn set_readable(_page: *mut u8, _readable: bool) {}

pub enum Declined {
    /// The call has no meaning, and PyTorch refuses it too.
    Refused(String),
    /// The call is fine, but this kernel does not do it.
    Unsupported(String),
}

/// A view inside a guarded buffer. Strides count elements, and may be 0 or negative.
#[derive(Default)]
pub struct Array {
    pub dtype: String,
    pub shape: Vec<usize>,
    pub strides: Vec<isize>,
    pub item_size: usize,
    storage: Vec<u8>,
    start: usize,
    first: usize,
    fence: Option<usize>,
}

impl Drop for Array {
    fn drop(&mut self) {
        if let Some(at) = self.fence {
            set_readable(self.storage.as_mut_ptr().wrapping_add(at), true);
        }
    }
}

impl Array {
    /// A fence is an unreadable page at the "start" or the "end" of the buffer. There, even a read
    /// whose value is discarded faults.
    fn allocate(&mut self, bytes: usize, fence: Option<&str>) {
        self.storage = vec![0; bytes + fence.map_or(ALIGNMENT, |_| 2 * PAGE)];
        let address = self.storage.as_ptr() as usize;
        let round_up = |at: usize, step: usize| at + (address + at).wrapping_neg() % step;
        (self.start, self.fence) = match fence {
            None => (round_up(0, ALIGNMENT), None),
            Some("end") => (round_up(bytes, PAGE) - bytes, Some(round_up(bytes, PAGE))),
            Some(_) => (round_up(0, PAGE) + PAGE, Some(round_up(0, PAGE))),
        };
        self.storage.truncate(self.start + bytes);
        if let Some(at) = self.fence {
            set_readable(self.storage.as_mut_ptr().wrapping_add(at), false);
        }
    }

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
    /// The further operands and destinations, such as "grid" and "indices".
    pub more: HashMap<String, Array>,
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
        let own = |part: &str| self.text(&format!("{name}.{part}"));
        let dtype = own("dtype").or(self.text("dtype")).unwrap_or("");
        // Each dtype but bool has its width in bits in its name.
        let mut numbers = dtype.split(|c: char| !c.is_ascii_digit());
        let mut array = Array {
            dtype: dtype.into(),
            shape: self.list(&format!("{name}.shape")),
            strides: self.list(&format!("{name}.strides")),
            item_size: numbers.find_map(|bits| bits.parse().ok()).unwrap_or(8usize) / 8,
            storage: Vec::new(),
            start: 0,
            first: 0,
            fence: None,
        };
        array.allocate(bytes, own("fence"));
        array.first = array.start + offset * array.item_size;
        input.read_exact(&mut array.storage[array.start..])?;
        Ok(array)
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
    let hellos = ["opconform 1\n", "opconform 2\n"];
    if input.is_terminal() || input.read_line(&mut line)? == 0 || !hellos.contains(&&*line) {
        eprintln!("run this program with: opconform check exec:PROGRAM");
        std::process::exit(2);
    }
    writeln!(output, "serves 1,2 {operators} {}", first_line(about))?;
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
        let more: Vec<String> = call.list("more");
        for name in &more {
            let array = call.receive(name, &mut input)?;
            call.more.insert(name.clone(), array);
        }
        let result = if operators.split(',').any(|name| name == call.op) {
            kernel(&mut call)
        } else {
            Err(Declined::Unsupported("not offered".into()))
        };
        match result {
            Ok(()) => {
                let mut buffers = vec![call.x.buffer(), call.out.buffer()];
                buffers.extend(more.iter().map(|name| call.more[name].buffer()));
                let bytes: usize = buffers.iter().map(|buffer| buffer.len()).sum();
                writeln!(output, "ok {bytes}")?;
                for buffer in buffers {
                    output.write_all(buffer)?;
                }
                writeln!(output, "opconform end")?;
            }
            Err(Declined::Refused(why)) => writeln!(output, "refused {}", first_line(&why))?,
            Err(Declined::Unsupported(why)) => {
                writeln!(output, "unsupported {}", first_line(&why))?
            }
        }
    }
}
