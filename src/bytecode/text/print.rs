//! Prints a module or one function. Functions need not be verified: an index that points nowhere shows as `?N`.

use std::fmt::{self, Display, Formatter, from_fn};

use rustc_hash::FxHashMap;

use super::LABEL_SUFFIX;
use super::lex::{Quoted, Word};
use super::members::Members;
use crate::bytecode::{
    Constant, EnumDef, Field, FunDef, Function, FunctionId, GlobalId, Module, ObjDef, Op, Operand, Reg, StringId,
    TypeDef, TypeId, TypeKind,
};

impl Module {
    /// The text form of the whole module.
    pub(crate) fn display(&self) -> impl Display {
        from_fn(|f| Printer::new(self).module(f))
    }

    /// The text form of one function.
    pub(crate) fn display_function(&self, function: &Function) -> impl Display {
        from_fn(|f| Printer::new(self).function(f, function))
    }
}

struct Printer<'a> {
    module: &'a Module,
    /// Empty for the types that are written out where they are used.
    types: Vec<String>,
    functions: Vec<String>,
}

/// Makes names unique by adding suffixes.
#[derive(Default)]
struct Labeller(FxHashMap<String, u32>);

impl Labeller {
    fn label(&mut self, name: &str, is_reserved: bool) -> String {
        let uses = self.0.entry(name.into()).or_default();
        *uses += 1;
        if *uses == 1 && !is_reserved && !name.is_empty() && !name.contains(LABEL_SUFFIX) {
            return Word(name).to_string();
        }
        Word(&format!("{name}{LABEL_SUFFIX}{uses}")).to_string()
    }
}

fn separated<T: Display>(items: impl IntoIterator<Item = T> + Clone) -> impl Display {
    from_fn(move |f| {
        items
            .clone()
            .into_iter()
            .enumerate()
            .try_for_each(|(i, item)| write!(f, "{}{item}", if i > 0 { ", " } else { "" }))
    })
}

fn float(value: f64) -> String {
    let has_payload = value.is_nan() && value.to_bits() != f64::NAN.to_bits();
    if has_payload { format!("{:#x}", value.to_bits()) } else { format!("{value:?}") }
}

impl<'a> Printer<'a> {
    fn new(module: &'a Module) -> Self {
        let mut labeller = Labeller::default();
        let mut label = |name: &str| labeller.label(name, TypeKind::ALL.iter().any(|kind| kind.name() == name));
        let types = module.types.iter().map(|def| match def {
            TypeDef::Obj(obj) | TypeDef::Struct(obj) => label(module.name(obj.name)),
            TypeDef::Enum(def) if def.name == StringId(0) => label(""),
            TypeDef::Enum(def) => label(module.name(def.name)),
            TypeDef::Virtual(_) => label("virtual"),
            _ => String::new(),
        });
        let mut labeller = Labeller::default();
        let ids = (0..module.function_id_count() as u32).map(FunctionId);
        let functions = ids.map(|id| labeller.label(&module.function_name(id), false));
        Self { module, types: types.collect(), functions: functions.collect() }
    }

    fn module(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let module = self.module;
        writeln!(f, "version {}\nentry {}\n", module.version, self.functions[module.entry.index()])?;
        for (id, def) in (0..).map(TypeId).zip(&module.types).filter(|(id, _)| !self.types[id.index()].is_empty()) {
            write!(f, "{} {}", def.kind().name(), self.ty(id))?;
            match def {
                TypeDef::Obj(obj) | TypeDef::Struct(obj) => self.obj(f, id, obj)?,
                TypeDef::Enum(def) => self.enumeration(f, def)?,
                TypeDef::Virtual(fields) => open_block(f, None).and_then(|()| self.fields(f, fields))?,
                _ => unreachable!("other types have no label"),
            }
            writeln!(f, "}}\n")?;
        }
        for (index, &ty) in module.globals.iter().enumerate() {
            writeln!(f, "global g{index}: {}", self.ty(ty))?;
        }
        module.constants.iter().try_for_each(|constant| self.constant(f, constant))?;
        for native in &module.natives {
            writeln!(f, "native {}{}", self.functions[native.id.index()], self.signature(module.signature(native.id)))?;
        }
        module.functions.iter().try_for_each(|function| writeln!(f).and_then(|()| self.function(f, function)))
    }

    fn name(&self, id: StringId) -> Word<'a> {
        Word(self.module.name(id))
    }

    fn ty(&self, id: TypeId) -> Box<dyn Display + '_> {
        let def = self.module.ty(id);
        let keyword = def.kind().name();
        Box::new(from_fn(move |f| match def {
            TypeDef::Basic(_) => f.write_str(keyword),
            TypeDef::Fun(fun) | TypeDef::Method(fun) => write!(f, "{keyword}{}", self.signature(fun)),
            TypeDef::Ref(inner) | TypeDef::Null(inner) | TypeDef::Packed(inner) => {
                write!(f, "{keyword}<{}>", self.ty(*inner))
            }
            TypeDef::Abstract(name) => write!(f, "{keyword}<{}>", self.name(*name)),
            _ => f.write_str(&self.types[id.index()]),
        }))
    }

    fn type_list(&self, types: &[TypeId]) -> impl Display {
        separated(types.iter().map(|&ty| self.ty(ty)))
    }

    fn signature(&self, fun: &FunDef) -> impl Display {
        from_fn(|f| write!(f, "({}) -> {}", self.type_list(&fun.args), self.ty(fun.ret)))
    }

    fn fields(&self, f: &mut Formatter<'_>, fields: &[Field]) -> fmt::Result {
        fields.iter().try_for_each(|field| writeln!(f, "  field {}: {}", self.name(field.name), self.ty(field.ty)))
    }

    fn member(&self, members: Option<Members>, index: u32) -> String {
        let name = members.and_then(|members| members.name(self.module, index));
        name.map_or_else(|| index.cast_signed().to_string(), |name| Word(name).to_string())
    }

    fn obj(&self, f: &mut Formatter<'_>, id: TypeId, obj: &ObjDef) -> fmt::Result {
        if let Some(parent) = obj.parent {
            write!(f, " extends {}", self.ty(parent))?;
        }
        open_block(f, obj.global)?;
        self.fields(f, &obj.fields)?;
        for proto in &obj.protos {
            let slot = proto.slot.map(|slot| format!(" slot {slot}")).unwrap_or_default();
            writeln!(f, "  method {} = {}{slot}", self.name(proto.name), self.functions[proto.function.index()])?;
        }
        obj.bindings.iter().try_for_each(|binding| {
            let field = self.member(Some(Members::Fields(id)), binding.field);
            writeln!(f, "  bind {field} = {}", self.functions[binding.function.index()])
        })
    }

    fn enumeration(&self, f: &mut Formatter<'_>, def: &EnumDef) -> fmt::Result {
        open_block(f, def.global)?;
        def.constructors.iter().try_for_each(|case| {
            let name = if case.name == StringId(0) { Word("") } else { self.name(case.name) };
            match &*case.params {
                [] => writeln!(f, "  case {name}"),
                params => writeln!(f, "  case {name}({})", self.type_list(params)),
            }
        })
    }

    fn constant(&self, f: &mut Formatter<'_>, constant: &Constant) -> fmt::Result {
        let module = self.module;
        let fields = module.ty(module.globals[constant.global.index()]).as_obj().map_or(&[][..], |obj| &obj.fields);
        let values = fields.iter().zip(&constant.fields).map(|(field, &value)| match module.kind(field.ty) {
            TypeKind::I32 => module.ints[value as usize].to_string(),
            TypeKind::F64 => float(module.floats[value as usize]),
            TypeKind::Bool => (value != 0).to_string(),
            TypeKind::Bytes => Quoted(module.string(StringId(value))).to_string(),
            TypeKind::Type => self.ty(TypeId(value)).to_string(),
            _ => format!("g{value}"),
        });
        writeln!(f, "constant g{}({})", constant.global.0, separated(values))
    }

    fn function(&self, f: &mut Formatter<'_>, function: &Function) -> fmt::Result {
        let signature = self.module.signature(function.id);
        let args = signature.args.iter().enumerate().map(|(index, &ty)| format!("r{index}: {}", self.ty(ty)));
        writeln!(
            f,
            "fun {}({}) -> {} {{",
            self.functions[function.id.index()],
            separated(args),
            self.ty(signature.ret)
        )?;
        for (index, &ty) in function.regs.iter().enumerate().skip(signature.args.len()) {
            writeln!(f, "  reg r{index}: {}", self.ty(ty))?;
        }

        let mut is_target = vec![false; function.ops.len() + 1];
        let mut mark = |target: u32| is_target.get_mut(target as usize).into_iter().for_each(|marked| *marked = true);
        for op in &function.ops {
            op.for_each_target(&mut mark);
            if let Op::Switch { end, .. } = op {
                mark(*end);
            }
        }
        let (mut positions, mut current) = (self.module.positions(function), None);
        for (at, is_target) in is_target.into_iter().enumerate() {
            if is_target {
                writeln!(f, "L{at}:")?;
            }
            if let Some(position) = positions.next().flatten().filter(|&position| Some(position) != current) {
                writeln!(f, "  at {}:{}", Word(position.file), position.line)?;
                current = Some(position);
            }
            if let Some(op) = function.ops.get(at) {
                writeln!(f, "  {}", self.op(function, op))?;
            }
        }
        writeln!(f, "}}")
    }

    fn op(&self, function: &Function, op: &Op) -> String {
        use Operand::*;
        let module = self.module;
        let mut members = Members::of(module, &function.regs, op);
        let reg = |reg: &Reg| format!("r{}", reg.0);
        let checked = |index: u32, count: usize, show: &dyn Fn(usize) -> std::string::String| {
            if (index as usize) < count { show(index as usize) } else { format!("?{}", index.cast_signed()) }
        };
        let mut operands = Vec::new();
        op.for_each_operand(|operand| {
            let text = match operand {
                Out(one) | In(one) | InOut(one) | Caught(one) => reg(one),
                Args(regs) => return operands.extend(regs.iter().map(reg)),
                List(regs) => return operands.extend(regs.iter().map(reg)),
                Target(target) | Mark(target) => format!("L{target}"),
                Cases(targets) => format!("[{}]", separated(targets.iter().map(|target| format!("L{target}")))),
                Int(id) => checked(id.0, module.ints.len(), &|index| module.ints[index].to_string()),
                Float(id) => checked(id.0, module.floats.len(), &|index| float(module.floats[index])),
                String(id) => checked(id.0, module.strings.len(), &|_| Quoted(module.string(*id)).to_string()),
                Bytes(id) => checked(id.0, module.bytes_count(), &|index| {
                    Quoted(if module.version < 5 { module.strings.get(index) } else { module.bytes(*id) }).to_string()
                }),
                Function(id) => checked(id.0, self.functions.len(), &|index| self.functions[index].clone()),
                Global(id) => format!("g{}", id.0),
                Type(id) => checked(id.0, module.types.len(), &|_| self.ty(*id).to_string()),
                Index(index) => self.member(members.take(), *index),
                Flag(flag) => flag.to_string(),
            };
            operands.push(text);
        });
        let gap = if operands.is_empty() { "" } else { " " };
        format!("{}{gap}{}", op.opcode().name(), separated(&operands))
    }
}

fn open_block(f: &mut Formatter<'_>, global: Option<GlobalId>) -> fmt::Result {
    match global {
        Some(global) => writeln!(f, " global g{} {{", global.0),
        None => writeln!(f, " {{"),
    }
}
