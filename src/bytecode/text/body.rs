//! Parses a function's registers, labels and opcodes.

use super::lex::{Line, Name, Parsed, Quoted};
use super::members::Members;
use super::parse::{Labels, Parser};
use crate::bytecode::debug::{self, MAX_FILE, MAX_LINE, Place};
use crate::bytecode::limits::ARGUMENTS;
use crate::bytecode::operand::OperandSource;
use crate::bytecode::{Op, OpIndex, Opcode, OperandMut, ParseError, Reg, TypeId};

fn is_label(mut line: Line<'_>) -> bool {
    line.name().is_ok() && line.eat(":")
}

pub(super) fn is_position(mut line: Line<'_>) -> bool {
    !is_label(line) && line.keyword("at")
}

/// Fills in function `index`. `head` starts at its argument list, which has been parsed once already.
pub(super) fn parse<'a>(parser: &mut Parser<'a>, index: usize, mut head: Line<'a>, block: &[Line<'a>]) -> Parsed {
    let mut body = Body { parser, regs: Labels::default(), labels: Labels::default(), types: Vec::new() };
    head.expect("(")?;
    head.list(")", |line| body.declare_registers(line))?;

    let (mut op_lines, mut places, mut place) = (Vec::new(), Vec::new(), Place::default());
    for mut line in block.iter().copied() {
        if is_label(line) {
            body.labels.declare(&mut line, op_lines.len() as OpIndex)?;
            line.expect(":")?;
        } else if line.keyword("reg") {
            body.declare_registers(&mut line)?;
        } else if line.keyword("at") {
            place = body.place(&mut line)?;
        } else {
            op_lines.push(line);
            places.push(place);
            continue;
        }
        line.end()?;
    }
    let ops = op_lines.into_iter().map(|line| body.op(line)).collect::<Parsed<_>>()?;

    let module = &mut body.parser.module;
    let function = &mut module.functions[index];
    (function.regs, function.ops) = (body.types.into(), ops);
    if module.debug_files.is_some() {
        function.debug = debug::encode(&places).into();
    }
    Ok(())
}

struct Body<'p, 'a> {
    parser: &'p mut Parser<'a>,
    regs: Labels<'a, Reg>,
    labels: Labels<'a, OpIndex>,
    types: Vec<TypeId>,
}

impl<'a> Body<'_, 'a> {
    fn declare_registers(&mut self, line: &mut Line<'a>) -> Parsed {
        line.list(":", |line| self.regs.declare(line, Reg(self.regs.len())))?;
        let ty = self.parser.ty(line)?;
        self.types.resize(self.regs.len() as usize, ty);
        Ok(())
    }

    fn place(&mut self, line: &mut Line<'a>) -> Parsed<Place> {
        let file = self.parser.file(&line.name()?);
        if file > MAX_FILE {
            return Err(line.error("there are too many source files"));
        }
        line.expect(":")?;
        let number = line.word("a line number", |word| word.parse().ok().filter(|&number| number <= MAX_LINE))?;
        Ok(Place { file: Some(file), line: number })
    }

    fn op(&mut self, mut line: Line<'a>) -> Parsed<Op> {
        let opcode = line.word("an opcode", |word| Opcode::ALL.iter().copied().find(|opcode| opcode.name() == word))?;
        let mut operands = Operands { body: self, line, is_first: true, takes_member: true, member: None };
        let mut op = Op::decode(opcode, &mut operands)?;
        let Operands { line, member, .. } = operands;
        line.end()?;

        // A member's name may come before the register whose type it belongs to.
        if let Some(name) = member {
            let module = &self.parser.module;
            let mut found = Members::of(module, &self.types, &op).and_then(|members| members.find(module, &name));
            found.ok_or_else(|| line.error(format_args!("unknown member {}", Quoted(&name))))?;
            op.for_each_operand_mut(|operand| {
                if let OperandMut::Index(index) = operand {
                    *index = found.take().unwrap_or(*index);
                }
            });
        }
        Ok(op)
    }
}

struct Operands<'b, 'p, 'a> {
    body: &'b mut Body<'p, 'a>,
    line: Line<'a>,
    is_first: bool,
    /// Only the first `Index` operand can be a name.
    takes_member: bool,
    member: Option<Name<'a>>,
}

impl<'a> Operands<'_, '_, 'a> {
    fn separator(&mut self) -> Parsed {
        if std::mem::take(&mut self.is_first) { Ok(()) } else { self.line.expect(",") }
    }

    fn reg(&mut self) -> Parsed<Reg> {
        self.separator()?;
        self.body.regs.find(&mut self.line, "register")
    }
}

impl OperandSource for Operands<'_, '_, '_> {
    type Error = ParseError;

    fn fill(&mut self, operand: OperandMut<'_>) -> Parsed {
        use OperandMut::*;
        if !matches!(operand, Out(_) | In(_) | InOut(_) | Caught(_) | Args(_) | List(_)) {
            self.separator()?;
        }
        let (Body { parser, labels, .. }, line) = (&mut *self.body, &mut self.line);
        match operand {
            Out(reg) | In(reg) | InOut(reg) | Caught(reg) => *reg = self.reg()?,
            Args(regs) => {
                for reg in regs {
                    *reg = self.reg()?;
                }
            }
            List(regs) => {
                *regs = std::iter::from_fn(|| (!self.line.is_empty()).then(|| self.reg())).collect::<Parsed<_>>()?;
                ARGUMENTS.check(regs.len())?;
            }
            Target(target) | Mark(target) => *target = labels.find(line, "label")?,
            Cases(targets) => {
                line.expect("[")?;
                *targets = line.list("]", |line| labels.find(line, "label"))?.into();
            }
            Int(id) => *id = parser.int(line.int()?),
            Float(id) => *id = parser.float(line.float()?),
            String(id) => *id = parser.string(&line.quoted()?),
            Bytes(id) => *id = parser.bytes(&line.quoted()?),
            Function(id) => *id = parser.functions.find(line, "function")?,
            Global(id) => *id = parser.globals.find(line, "global")?,
            Type(id) => *id = parser.ty(line)?,
            Index(index) => {
                if std::mem::take(&mut self.takes_member) && !line.at_number() {
                    self.member = Some(line.name()?);
                } else {
                    *index = line.index()?;
                }
            }
            Flag(flag) => *flag = line.flag()?,
        }
        Ok(())
    }
}
