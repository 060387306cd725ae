//! Numbers to text and back, as HashLink's `printf`, `strtod` and `strtol` calls give them.

use std::fmt::{self, Write};

use smallvec::SmallVec;

/// The most significant digits [`general`] prints: enough to tell any two doubles apart.
const MAX_PRECISION: usize = 17;

/// `10^n`, up to the largest that a double holds exactly, and whose product with a mantissa fits 128 bits.
const POWERS_OF_TEN: [u128; 23] = {
    let mut powers = [1; 23];
    let mut n = 1;
    while n < powers.len() {
        powers[n] = powers[n - 1] * 10;
        n += 1;
    }
    powers
};

/// A number's ASCII text, on the stack.
#[derive(Clone, Copy, Default)]
pub(crate) struct NumberText {
    bytes: [u8; 31],
    len: u8,
}

impl NumberText {
    pub(crate) fn as_bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }

    pub(crate) fn as_str(&self) -> &str {
        str::from_utf8(self.as_bytes()).expect("a number's text is ASCII")
    }

    /// The text in UTF-16.
    pub(crate) fn units(&self) -> impl ExactSizeIterator<Item = u16> + Clone {
        self.as_bytes().iter().map(|&byte| u16::from(byte))
    }

    fn push(&mut self, text: &[u8]) {
        for &byte in text {
            self.bytes[usize::from(self.len)] = byte;
            self.len += 1;
        }
    }
}

impl Write for NumberText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.push(text.as_bytes());
        Ok(())
    }
}

impl fmt::Display for NumberText {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A `Float` as `Std.string` prints it on its own: 15 digits, and `NaN`.
pub(crate) fn float(value: f64) -> NumberText {
    if value.is_nan() {
        let mut text = NumberText::default();
        text.push(b"NaN");
        return text;
    }
    general(value, 15)
}

/// C's `%.{precision}g`, with glibc's `inf` and `-nan`. The precision is 1 to 17.
pub(crate) fn general(value: f64, precision: usize) -> NumberText {
    debug_assert!((1..=MAX_PRECISION).contains(&precision), "the precision must be 1 to 17");
    let mut text = NumberText::default();
    if value.is_sign_negative() {
        text.push(b"-");
    }
    let value = value.abs();
    let mut buffer = itoa::Buffer::new();
    let whole = value as i64;
    if whole as f64 == value && (whole as u64) < POWERS_OF_TEN[precision] as u64 {
        text.push(buffer.format(whole).as_bytes());
        return text;
    }
    if !value.is_finite() {
        text.push(if value.is_nan() { b"nan" } else { b"inf" });
        return text;
    }

    let (digits, exponent) = round_moderate(value, precision).unwrap_or_else(|| round_any(value, precision));
    let mut digits = buffer.format(digits).as_bytes();
    while let [rest @ .., b'0'] = digits {
        digits = rest;
    }
    if exponent < -4 || exponent >= precision as i32 {
        push_with_point(&mut text, digits, 1);
        text.push(if exponent < 0 { b"e-" } else { b"e+" });
        if exponent.abs() < 10 {
            text.push(b"0");
        }
        text.push(buffer.format(exponent.abs()).as_bytes());
    } else if exponent < 0 {
        text.push(&b"0.000"[..(1 - exponent) as usize]);
        text.push(digits);
    } else {
        push_with_point(&mut text, digits, exponent as usize + 1);
    }
    text
}

/// Writes `digits` with `whole` of them before the point, padding with zeros if there are fewer.
fn push_with_point(text: &mut NumberText, digits: &[u8], whole: usize) {
    if digits.len() > whole {
        text.push(&digits[..whole]);
        text.push(b".");
        text.push(&digits[whole..]);
    } else {
        text.push(digits);
        text.push(&[b'0'; MAX_PRECISION][digits.len()..whole]);
    }
}

/// The first `precision` digits of a positive number, rounded to even, and the power of ten of the first one.
/// Exact integer arithmetic, for the magnitudes at which it fits 128 bits.
fn round_moderate(value: f64, precision: usize) -> Option<(u64, i32)> {
    let binary_exponent = (value.to_bits() >> 52) as i32 - 1023;
    let mantissa = u128::from(value.to_bits() & ((1 << 52) - 1) | (1 << 52));
    let shift = u32::try_from(52 - binary_exponent).ok().filter(|shift| (1..128).contains(shift))?;
    // 1233 / 4096 is log10(2): this is the decimal exponent, or one below it.
    let mut exponent = (binary_exponent * 1233) >> 12;
    loop {
        let scale = usize::try_from(precision as i32 - 1 - exponent).ok()?;
        let scaled = mantissa * POWERS_OF_TEN.get(scale)?;
        let digits = scaled >> shift;
        if digits < POWERS_OF_TEN[precision] {
            let rest = scaled - (digits << shift);
            let digits = digits + u128::from(rest + (digits & 1) > 1 << (shift - 1));
            return Some((digits as u64, exponent + i32::from(digits == POWERS_OF_TEN[precision])));
        }
        exponent += 1;
    }
}

/// As [`round_moderate`], for every magnitude.
#[cold]
fn round_any(value: f64, precision: usize) -> (u64, i32) {
    let mut text = NumberText::default();
    write!(text, "{value:.*e}", precision - 1).expect("writing to a buffer succeeds");
    let (digits, exponent) = text.as_str().split_once('e').expect("scientific notation has an exponent");
    let digits = digits.bytes().filter(u8::is_ascii_digit).fold(0, |sum, digit| sum * 10 + u64::from(digit - b'0'));
    (digits, exponent.parse().expect("the exponent is an integer"))
}

/// Reads ASCII from the start of UTF-16 text. The end, and any other character, read as a byte that no number has.
struct Scanner<I> {
    units: I,
    current: u8,
}

impl<I: Iterator<Item = u16>> Scanner<I> {
    /// Skips blanks and a sign, and tells whether the sign was `-`.
    #[inline]
    fn at_digits(units: I) -> (Self, bool) {
        let mut scanner = Scanner { units, current: b' ' };
        while matches!(scanner.current, b' ' | b'\t'..=b'\r') {
            scanner.advance();
        }
        let negative = scanner.sign();
        (scanner, negative)
    }

    #[inline]
    fn advance(&mut self) {
        self.current = self.units.next().map_or(0, |unit| u8::try_from(unit).unwrap_or(0));
    }

    #[inline]
    fn eat(&mut self, wanted: impl Fn(u8) -> bool) -> bool {
        let found = wanted(self.current);
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    fn sign(&mut self) -> bool {
        let negative = self.current == b'-';
        self.eat(|byte| matches!(byte, b'+' | b'-'));
        negative
    }

    #[inline]
    fn digit(&mut self, radix: u32) -> Option<u32> {
        let digit = char::from(self.current).to_digit(radix)?;
        self.advance();
        Some(digit)
    }
}

/// `Std.parseInt`: a decimal or `0x` number after blanks, wrapped to 32 bits. Text after it is ignored.
#[inline]
pub(crate) fn parse_int(units: impl Iterator<Item = u16>) -> Option<i32> {
    /// HashLink reads no further, and the wrapped result shows it.
    const MAX_DECIMAL_DIGITS: usize = 16;

    let (mut scanner, negative) = Scanner::at_digits(units);
    let mut value = scanner.digit(10)?;
    if value == 0 && scanner.eat(|byte| matches!(byte, b'x' | b'X')) {
        while let Some(digit) = scanner.digit(16) {
            value = value << 4 | digit;
        }
    } else {
        for _ in 1 + usize::from(negative)..MAX_DECIMAL_DIGITS {
            let Some(digit) = scanner.digit(10) else { break };
            value = value.wrapping_mul(10).wrapping_add(digit);
        }
    }
    Some(if negative { value.wrapping_neg() } else { value } as i32)
}

/// `Std.parseFloat`: a decimal number after blanks, or NaN. Text after it is ignored.
#[inline]
pub(crate) fn parse_float(units: impl Iterator<Item = u16> + Clone) -> f64 {
    let (mut scanner, negative) = Scanner::at_digits(units.clone());
    let (mut mantissa, mut count, mut point) = (0u64, 0usize, None);
    loop {
        if let Some(digit) = scanner.digit(10) {
            mantissa = mantissa.wrapping_mul(10).wrapping_add(digit.into());
            count += 1;
        } else if point.is_none() && scanner.eat(|byte| byte == b'.') {
            point = Some(count);
        } else {
            break;
        }
    }
    if count == 0 {
        return f64::NAN;
    }
    let mut exponent = 0i64;
    if scanner.eat(|byte| matches!(byte, b'e' | b'E')) {
        let sign = if scanner.sign() { -1 } else { 1 };
        while let Some(digit) = scanner.digit(10) {
            exponent = (exponent * 10 + i64::from(digit)).min(u32::MAX.into());
        }
        exponent *= sign;
    }
    exponent -= point.map_or(0, |point| count - point) as i64;

    let magnitude = match POWERS_OF_TEN.get(exponent.unsigned_abs() as usize) {
        // Both operands are exact doubles, so one operation rounds correctly.
        Some(&power) if count <= 15 && power <= i64::MAX as u128 => {
            let (mantissa, power) = (mantissa as i64 as f64, power as i64 as f64);
            if exponent < 0 { mantissa / power } else { mantissa * power }
        }
        _ => parse_long(units, count, exponent),
    };
    if negative { -magnitude } else { magnitude }
}

/// The first `count` digits in `units`, times `10^exponent`.
#[inline(never)]
fn parse_long(units: impl Iterator<Item = u16>, count: usize, exponent: i64) -> f64 {
    let mut text: SmallVec<[u8; 64]> = units.map(|unit| unit as u8).filter(u8::is_ascii_digit).take(count).collect();
    text.push(b'e');
    text.extend_from_slice(itoa::Buffer::new().format(exponent).as_bytes());
    str::from_utf8(&text).ok().and_then(|text| text.parse().ok()).expect("digits and an exponent are a number")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Seeded doubles of every moderate magnitude, half of them short binary fractions, which tie.
    fn samples() -> impl Iterator<Item = f64> {
        let mut state = 0x9E37_79B9_7F4A_7C15_u64;
        (0..50_000).map(move |n| {
            state ^= state << 13;
            state ^= state >> 7;
            state ^= state << 17;
            let mantissa = if n % 2 == 0 { state >> 11 } else { state >> (11 + n % 50) | 1 };
            mantissa as f64 * 2f64.powi((state % 120) as i32 - 100)
        })
    }

    #[test]
    fn general_matches_printf() {
        for (value, precision, expected) in [
            (-0.0, 15, "-0"),
            (0.1, 17, "0.10000000000000001"),
            (1e15, 15, "1e+15"),
            (999_999_999_999_999.9, 15, "1e+15"),
            (99_999_999_999_999.98, 15, "100000000000000"),
            (0.0001, 15, "0.0001"),
            (0.00001, 15, "1e-05"),
            (-1234.5, 15, "-1234.5"),
            (2.5, 1, "2"),
            (3.5, 1, "4"),
            (5e-324, 15, "4.94065645841247e-324"),
            (f64::MIN, 17, "-1.7976931348623157e+308"),
            (f64::NEG_INFINITY, 9, "-inf"),
            (-f64::NAN, 17, "-nan"),
        ] {
            assert_eq!(general(value, precision).as_str(), expected);
        }
    }

    #[test]
    fn integer_rounding_agrees_with_the_standard_library() {
        let mut compared = 0;
        for value in samples() {
            for precision in [9, 15, 17] {
                let Some((digits, exponent)) = round_moderate(value, precision) else { continue };
                let digits = if u128::from(digits) == POWERS_OF_TEN[precision] { digits / 10 } else { digits };
                assert_eq!((digits, exponent), round_any(value, precision), "{value:e} to {precision} digits");
                compared += 1;
            }
        }
        assert!(compared > 50_000);
    }

    #[test]
    fn parsing_agrees_with_the_standard_library() {
        for value in samples() {
            for precision in [5, 15, 17] {
                let text = general(value, precision);
                assert_eq!(parse_float(text.units()), text.as_str().parse::<f64>().unwrap(), "{text}");
            }
        }
    }

    #[test]
    fn parsing_stops_where_the_number_does() {
        for (text, expected) in [(" \t-1.5e", -1.5), ("+.5.5", 0.5), ("2e+x", 2.0), ("1e999", f64::INFINITY)] {
            assert_eq!(parse_float(text.encode_utf16()), expected, "{text}");
        }
        for text in ["", ".", "-", "e5", "inf", "\u{131}"] {
            assert!(parse_float(text.encode_utf16()).is_nan(), "{text}");
        }
        for (text, expected) in [("0xFFFFFFFF", Some(-1)), (" -0x1fz", Some(-31)), ("+7.9", Some(7)), ("- 1", None)] {
            assert_eq!(parse_int(text.encode_utf16()), expected, "{text}");
        }
    }
}
