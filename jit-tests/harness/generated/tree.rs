//! A generated module as a tree of text. It stays deterministic and memory-safe whichever statements are removed.

use std::collections::HashSet;
use std::fmt::Write;

pub type Block = Vec<Statement>;

#[derive(Clone, Default)]
pub struct Statement(pub Vec<Part>);

#[derive(Clone)]
pub enum Part {
    Lines(String),
    Block(Block),
}

/// A declaration, which is left out if nothing names it.
#[derive(Clone, Default)]
pub struct Item {
    pub name: String,
    pub head: String,
    /// Each register's name, and the lines that declare it and give it a value.
    pub registers: Vec<(String, String)>,
    pub body: Block,
    pub tail: String,
}

#[derive(Clone)]
pub struct Program(pub Vec<Item>);

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| c.is_whitespace() || "(),:<>[]".contains(c))
}

fn write_block(out: &mut String, block: &Block) {
    for part in block.iter().flat_map(|statement| &statement.0) {
        match part {
            Part::Lines(lines) => out.push_str(lines),
            Part::Block(block) => write_block(out, block),
        }
    }
}

impl Item {
    pub fn declaration(name: &str, text: String) -> Self {
        Self { name: name.into(), head: text + "\n", ..Self::default() }
    }

    fn text(&self) -> String {
        let mut code = String::new();
        write_block(&mut code, &self.body);
        code += &self.tail;
        let used: HashSet<_> = words(&code).collect();
        let registers = self.registers.iter().filter(|(name, _)| used.contains(name.as_str()));
        let mut text = self.head.clone();
        for line in registers.flat_map(|(_, lines)| lines.lines()).chain(code.lines()) {
            let indent = if line.ends_with([':', '}']) { "" } else { "  " };
            writeln!(text, "{indent}{line}").expect("a string takes any text");
        }
        text
    }
}

impl Program {
    /// `main` and all that it leads to.
    pub fn text(&self) -> String {
        let mut unused: Vec<_> = self.0.iter().collect();
        let mut texts: Vec<_> = unused.extract_if(.., |item| item.name == "main").map(|item| item.text()).collect();
        let mut scanned = 0;
        while let Some(text) = texts.get(scanned) {
            let names: HashSet<_> = words(text).collect();
            let found = unused.extract_if(.., |item| names.contains(item.name.as_str())).map(|item| item.text());
            texts.extend(found.collect::<Vec<_>>());
            scanned += 1;
        }
        texts.join("\n")
    }
}
