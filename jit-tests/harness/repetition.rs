//! Repeats a part of a test in the text form for each type or value, or leaves it out for another VM.

use crate::{Result, mode};

const FOR: &str = ";! for: ";
const UNLIKE: &str = ";! unlike-hashlink: ";
const END: &str = ";! end\n";

/// Replaces each part from `;! for: T V = u8 255, u16 65535` to `;! end` with a copy for each row, in which `{T}` and
/// `{V}` stand for that row's words.
pub fn expand(text: &str) -> Result<String> {
    let mut text = text.to_owned();
    // The last one has no other inside it.
    while let Some(start) = text.rfind(FOR).max(text.rfind(UNLIKE)) {
        let (head, rest) = text[start..].split_once('\n').unwrap_or((&text[start..], ""));
        let (body, after) = rest.split_once(END).ok_or_else(|| format!("{head:?} has no `end`"))?;
        let copies = match head.strip_prefix(FOR) {
            Some(table) => repeat(table, body)?,
            None if mode::reference().is_some() => String::new(),
            None => body.into(),
        };
        text = format!("{}{copies}{after}", &text[..start]);
    }
    Ok(text)
}

fn repeat(table: &str, body: &str) -> Result<String> {
    let (names, rows) = table.split_once(" = ").ok_or("`for` takes NAMES = ROW, ROW")?;
    let copy = |row: &str| {
        let words = names.split_whitespace().zip(row.split_whitespace());
        words.fold(body.to_owned(), |body, (name, word)| body.replace(&format!("{{{name}}}"), word))
    };
    Ok(rows.split(',').map(copy).collect())
}
