//! Formatting for output of millions of lines, where `write!` would take most of the time.

use std::fmt::Display;
use std::io::Write;

const DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Appends to a buffer. Widths count bytes, as in C's `printf`.
pub trait Put {
    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self;

    /// Any value, at the usual speed.
    fn show(&mut self, value: impl Display) -> &mut Self;

    fn spaces(&mut self, count: usize) -> &mut Self;

    /// `%*s`
    fn right(&mut self, text: &str, width: usize) -> &mut Self {
        self.spaces(width.saturating_sub(text.len())).put(text)
    }

    /// `%-*s`
    fn left(&mut self, text: &str, width: usize) -> &mut Self {
        self.put(text).spaces(width.saturating_sub(text.len()))
    }

    /// A number with `fill` in front, up to a width of at most 20.
    #[inline]
    fn number<const BASE: u64>(&mut self, mut value: u64, width: usize, fill: u8) -> &mut Self {
        let mut text = [fill; 20];
        let mut start = text.len();
        loop {
            start -= 1;
            text[start] = DIGITS[(value % BASE) as usize];
            value /= BASE;
            if value == 0 {
                return self.put(&text[start.min(text.len() - width)..]);
            }
        }
    }

    /// `%*u`
    #[inline]
    fn decimal(&mut self, value: u64, width: usize) -> &mut Self {
        self.number::<10>(value, width, b' ')
    }

    /// `%*d`
    #[inline]
    fn signed(&mut self, value: i64, width: usize) -> &mut Self {
        match u64::try_from(value) {
            Ok(value) => self.decimal(value, width),
            Err(_) => self.show(format_args!("{value:width$}")),
        }
    }

    /// `%*x`
    #[inline]
    fn hex(&mut self, value: u64, width: usize) -> &mut Self {
        self.number::<16>(value, width, b' ')
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.extend_from_slice(text.as_ref());
        self
    }

    fn show(&mut self, value: impl Display) -> &mut Self {
        write!(self, "{value}").expect("memory can be written");
        self
    }

    #[inline]
    fn spaces(&mut self, count: usize) -> &mut Self {
        self.resize(self.len() + count, b' ');
        self
    }
}
