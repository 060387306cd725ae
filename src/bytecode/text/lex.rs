//! Splits lines into words, quoted strings and punctuation, and writes those back.

use std::borrow::Cow;
use std::fmt::{self, Write};

use crate::bytecode::ParseError;
use crate::bytecode::cursor::MAX_INDEX;

pub(super) type Parsed<T = ()> = Result<T, ParseError>;

/// A word or the contents of a quoted string.
pub(super) type Name<'a> = Cow<'a, [u8]>;

const BYTE_ORDER_MARK: char = '\u{feff}';

fn is_word_char(c: char) -> bool {
    c.is_ascii_graphic() && !"(){}[]<>,:=;\"".contains(c)
}

/// What is left of one line.
#[derive(Clone, Copy)]
pub(super) struct Line<'a> {
    rest: &'a str,
    number: u32,
}

/// The lines that hold more than a comment.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    (1..)
        .zip(text.trim_start_matches(BYTE_ORDER_MARK).lines())
        .map(|(number, line)| Line { rest: line.trim_start(), number })
        .filter(|line| !line.is_empty())
}

impl<'a> Line<'a> {
    pub(super) fn is_empty(&self) -> bool {
        self.rest.is_empty() || self.rest.starts_with(';')
    }

    pub(super) fn error(&self, problem: impl fmt::Display) -> ParseError {
        ParseError::Syntax { line: self.number, problem: problem.to_string() }
    }

    pub(super) fn expected(&self, what: impl fmt::Display) -> ParseError {
        if self.is_empty() {
            return self.error(format_args!("expected {what} before the end of the line"));
        }
        self.error(format_args!("expected {what} at {:?}", self.rest.chars().take(20).collect::<String>()))
    }

    pub(super) fn end(&self) -> Parsed {
        if self.is_empty() { Ok(()) } else { Err(self.expected("the end of the line")) }
    }

    /// Takes `punctuation` if it comes next.
    pub(super) fn eat(&mut self, punctuation: &str) -> bool {
        self.rest.strip_prefix(punctuation).inspect(|rest| self.rest = rest.trim_start()).is_some()
    }

    pub(super) fn expect(&mut self, punctuation: &str) -> Parsed {
        if self.eat(punctuation) { Ok(()) } else { Err(self.expected(format_args!("`{punctuation}`"))) }
    }

    fn peek_word(&self) -> &'a str {
        &self.rest[..self.rest.find(|c| !is_word_char(c)).unwrap_or(self.rest.len())]
    }

    /// Takes the whole word `keyword` if it comes next.
    pub(super) fn keyword(&mut self, keyword: &str) -> bool {
        self.peek_word() == keyword && self.eat(keyword)
    }

    /// Takes the next word if `convert` accepts it.
    pub(super) fn word<T>(&mut self, what: &str, convert: impl FnOnce(&'a str) -> Option<T>) -> Parsed<T> {
        let word = self.peek_word();
        let value = Some(word).filter(|word| !word.is_empty()).and_then(convert).ok_or_else(|| self.expected(what))?;
        self.eat(word);
        Ok(value)
    }

    pub(super) fn name(&mut self) -> Parsed<Name<'a>> {
        if self.rest.starts_with('"') {
            return self.quoted().map(Cow::Owned);
        }
        self.word("a name", |word| Some(word.as_bytes().into()))
    }

    pub(super) fn quoted(&mut self) -> Parsed<Vec<u8>> {
        let mut rest = self.rest.strip_prefix('"').ok_or_else(|| self.expected("a quoted string"))?;
        let mut value = Vec::new();
        loop {
            let special = rest.find(['"', '\\']).ok_or_else(|| self.error("the string is not closed"))?;
            value.extend(&rest.as_bytes()[..special]);
            let (byte, len) = match rest.as_bytes()[special..] {
                [b'"', ..] => {
                    self.rest = rest[special + 1..].trim_start();
                    return Ok(value);
                }
                [_, b'n', ..] => (Some(b'\n'), 2),
                [_, escaped @ (b'"' | b'\\'), ..] => (Some(escaped), 2),
                [_, b'x', ..] => {
                    (rest.get(special + 2..special + 4).and_then(|hex| u8::from_str_radix(hex, 16).ok()), 4)
                }
                _ => (None, 0),
            };
            value.push(byte.ok_or_else(|| self.error(r#"the only escapes are \n, \", \\ and \xNN"#))?);
            rest = &rest[special + len..];
        }
    }

    pub(super) fn int(&mut self) -> Parsed<i32> {
        self.word("a 32-bit integer", |word| match word.strip_prefix("0x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok().map(u32::cast_signed),
            None => word.parse().ok(),
        })
    }

    /// Decimal, `inf`, `NaN`, or the bits in hexadecimal.
    pub(super) fn float(&mut self) -> Parsed<f64> {
        self.word("a float", |word| match word.strip_prefix("0x") {
            Some(hex) => u64::from_str_radix(hex, 16).ok().map(f64::from_bits),
            None => word.parse().ok(),
        })
    }

    pub(super) fn flag(&mut self) -> Parsed<bool> {
        self.word("`true` or `false`", |word| word.parse().ok())
    }

    pub(super) fn index(&mut self) -> Parsed<u32> {
        let fits = |index: &i32| index.unsigned_abs() <= MAX_INDEX;
        self.word("a number", |word| word.parse().ok().filter(fits).map(i32::cast_unsigned))
    }

    pub(super) fn at_number(&self) -> bool {
        is_number(self.rest)
    }

    /// Items separated by commas, up to and including `close`.
    pub(super) fn list<T>(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }
}

fn is_number(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || c == '-')
}

/// Displays any bytes as `Line::quoted` reads them.
pub(super) struct Quoted<'a>(pub(super) &'a [u8]);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let escape = |f: &mut fmt::Formatter<'_>, bytes: &[u8]| bytes.iter().try_for_each(|b| write!(f, "\\x{b:02x}"));
        f.write_char('"')?;
        for chunk in self.0.utf8_chunks() {
            for c in chunk.valid().chars() {
                match c {
                    '\n' => f.write_str("\\n")?,
                    '"' | '\\' => write!(f, "\\{c}")?,
                    _ if c.is_control() => escape(f, c.encode_utf8(&mut [0; 4]).as_bytes())?,
                    _ => f.write_char(c)?,
                }
            }
            escape(f, chunk.invalid())?;
        }
        f.write_char('"')
    }
}

/// Displays a name as `Line::name` reads it, in quotes only if it needs them.
pub(super) struct Word<'a>(pub(super) &'a str);

impl fmt::Display for Word<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_plain = !self.0.is_empty() && !is_number(self.0) && self.0.chars().all(is_word_char);
        if is_plain { f.write_str(self.0) } else { Quoted(self.0.as_bytes()).fmt(f) }
    }
}
