//! Formatting for output of millions of lines, where `write!` would take most of the time.

use std::fmt::Display;
use std::io::Write;

const DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Appends to a buffer. Widths count bytes, as in C's `printf`.
pub trait Put {
    /// Text as it is.
    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self;

    /// Any value, at the usual speed.
    fn show(&mut self, value: impl Display) -> &mut Self;

    /// So many spaces.
    fn spaces(&mut self, count: usize) -> &mut Self;

    /// `%*s`
    fn right(&mut self, text: &str, width: usize) -> &mut Self {
        self.spaces(width.saturating_sub(text.len())).put(text)
    }

    /// `%-*s`
    fn left(&mut self, text: &str, width: usize) -> &mut Self {
        self.put(text).spaces(width.saturating_sub(text.len()))
    }

    /// A number in base 10 or 16, with `fill` in front up to a width.
    fn number<const BASE: u64>(&mut self, value: u64, width: usize, fill: u8) -> &mut Self;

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

    /// `%.*f`, with at most 19 decimals.
    #[inline]
    fn fixed(&mut self, value: f64, decimals: usize) -> &mut Self {
        let unit = 10u64.pow(decimals as u32);
        let scaled = value * unit as f64;
        let (whole, rest) = (scaled as u64, scaled - scaled as u64 as f64);
        // Scaling rounds too, which matters only next to a tie.
        if !(value.is_sign_positive() && scaled < 1e9) || (rest - 0.5).abs() < 1e-6 {
            return self.show(format_args!("{value:.decimals$}"));
        }
        let rounded = whole + u64::from(rest > 0.5);
        self.decimal(rounded / unit, 0);
        if decimals == 0 {
            self
        } else {
            self.put(".").number::<10>(rounded % unit, decimals, b'0')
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
        fill_up(self, count, b' ');
        self
    }

    #[inline]
    fn number<const BASE: u64>(&mut self, mut value: u64, width: usize, fill: u8) -> &mut Self {
        let digits = 1 + if BASE == 16 { (value | 1).ilog2() / 4 } else { (value | 1).ilog10() };
        let text = fill_up(self, width.max(digits as usize), fill);
        for place in text.iter_mut().rev().take(digits as usize) {
            *place = DIGITS[(value % BASE) as usize];
            value /= BASE;
        }
        self
    }
}

/// Appends so many copies of a byte, and returns them.
#[inline]
fn fill_up(text: &mut Vec<u8>, count: usize, fill: u8) -> &mut [u8] {
    // Writing a fixed length takes one instruction, and any other a call.
    const SHORT: usize = 32;
    let start = text.len();
    text.extend_from_slice(&[fill; SHORT]);
    text.resize(start + count, fill);
    &mut text[start..]
}

#[cfg(test)]
mod tests {
    use super::Put;

    #[test]
    fn numbers_have_all_their_digits_at_any_width() {
        let around = |base: u64| (0..64).filter_map(move |power| base.checked_pow(power));
        for value in around(2).chain(around(10)).flat_map(|it| [it - 1, it]).chain([u64::MAX]) {
            for width in [0, 7, 40] {
                let expected = format!("{value:width$}{value:width$x}");
                assert_eq!(Vec::new().decimal(value, width).hex(value, width), expected.as_bytes());
            }
        }
    }

    #[test]
    fn decimals_are_rounded_as_the_standard_library_rounds_them() {
        let fractions = (0..30_000).flat_map(|n| [8.0, 1000.0, 7001.0].map(|of| f64::from(n) / of));
        for value in fractions.chain([-0.0, -1.5, 1e9, 1e30, f64::NAN]) {
            for decimals in 0..3 {
                assert_eq!(
                    Vec::new().fixed(value, decimals),
                    format!("{value:.decimals$}").as_bytes()
                );
            }
        }
    }
}
