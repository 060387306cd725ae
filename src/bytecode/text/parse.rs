//! Parses a module's declarations. They may come in any order, so it takes three passes: one gives out numbers, one
//! defines types and signatures, and one fills in what refers to their members.

use rustc_hash::FxHashMap;

use super::lex::{self, Line, Name, Parsed};
use super::members::Members;
use super::{LABEL_SUFFIX, basic_kind, body};
use crate::bytecode::code::Code;
use crate::bytecode::limits::{ARGUMENTS, FILE_SIZE, NESTING};
use crate::bytecode::{
    Binding, BytesId, Constant, Constructor, EnumDef, Field, FloatId, FunDef, Function, FunctionId, GlobalId, IntId,
    Module, NEWEST_VERSION, Native, OLDEST_VERSION, ObjDef, ParseError, Proto, StringId, TypeDef, TypeId, TypeKind,
};

const DEFAULT_VERSION: u8 = 5;
const DEFAULT_ENTRY: &[u8] = b"main";

impl Module {
    /// Reads the text form, and checks it as `read` checks a file.
    pub(crate) fn parse(text: &str) -> Result<Module, ParseError> {
        FILE_SIZE.check(text.len())?;
        let mut parser = Parser::default();
        parser.module.version = DEFAULT_VERSION;
        // String 0 stands for "no name".
        parser.string(b"");

        let items = parser.declare(text)?;
        parser.entry = parser.functions.0.get(DEFAULT_ENTRY).copied();
        items.iter().try_for_each(|item| parser.define(item))?;
        let no_entry =
            || ParseError::Syntax { line: 1, problem: "there is neither a `fun main` nor an `entry`".into() };
        parser.module.entry = parser.entry.ok_or_else(no_entry)?;
        parser.module.validate()?;
        items.iter().try_for_each(|item| parser.complete(item))?;
        Ok(Module::read(parser.module.write())?)
    }
}

/// The declarations of one kind, by label.
#[derive(Default)]
pub(super) struct Labels<'a, Id>(FxHashMap<Name<'a>, Id>);

impl<'a, Id: Copy> Labels<'a, Id> {
    pub(super) fn declare(&mut self, line: &mut Line<'a>, id: Id) -> Parsed<Name<'a>> {
        let label = line.name()?;
        match self.0.insert(label.clone(), id) {
            None => Ok(label),
            Some(_) => Err(line.error(format_args!("{} is declared twice", lex::Quoted(&label)))),
        }
    }

    pub(super) fn find(&self, line: &mut Line<'a>, what: &str) -> Parsed<Id> {
        let label = line.name()?;
        self.0.get(&label).copied().ok_or_else(|| line.error(format_args!("unknown {what} {}", lex::Quoted(&label))))
    }

    pub(super) fn len(&self) -> u32 {
        self.0.len() as u32
    }
}

#[derive(Clone, Copy)]
enum Declared {
    Type(TypeKind, TypeId),
    Global(GlobalId),
    Native(FunctionId),
    /// With its index among the functions.
    Function(FunctionId, usize),
    Constant,
    Entry,
    Version,
}

struct Item<'a> {
    declared: Declared,
    label: Name<'a>,
    /// The first line, after the label.
    head: Line<'a>,
    block: Vec<Line<'a>>,
}

impl Item<'_> {
    fn name(&self) -> &[u8] {
        &self.label[..self.label.iter().rposition(|&byte| byte == LABEL_SUFFIX as u8).unwrap_or(self.label.len())]
    }
}

#[derive(Default)]
pub(super) struct Parser<'a> {
    pub(super) module: Module,
    entry: Option<FunctionId>,
    types: Labels<'a, TypeId>,
    pub(super) globals: Labels<'a, GlobalId>,
    pub(super) functions: Labels<'a, FunctionId>,
    unnamed_types: FxHashMap<TypeDef, TypeId>,
    strings: FxHashMap<Vec<u8>, u32>,
    files: FxHashMap<Vec<u8>, u32>,
    ints: FxHashMap<i32, u32>,
    floats: FxHashMap<u64, u32>,
}

fn push<T>(table: &mut Vec<T>, value: T) -> u32 {
    table.push(value);
    table.len() as u32 - 1
}

impl<'a> Parser<'a> {
    fn declare(&mut self, text: &'a str) -> Parsed<Vec<Item<'a>>> {
        let mut lines = lex::lines(text);
        let (mut items, mut functions) = (Vec::new(), 0);
        while let Some(mut head) = lines.next() {
            let named_types = [TypeKind::Obj, TypeKind::Struct, TypeKind::Virtual, TypeKind::Enum];
            let function = FunctionId(self.functions.len());
            let (declared, label) = if let Some(kind) = named_types.into_iter().find(|kind| head.keyword(kind.name())) {
                let id = TypeId(push(&mut self.module.types, TypeDef::Basic(TypeKind::Void)));
                (Declared::Type(kind, id), self.types.declare(&mut head, id)?)
            } else if head.keyword("global") {
                let id = GlobalId(push(&mut self.module.globals, TypeId(0)));
                (Declared::Global(id), self.globals.declare(&mut head, id)?)
            } else if head.keyword("native") {
                (Declared::Native(function), self.functions.declare(&mut head, function)?)
            } else if head.keyword("fun") {
                functions += 1;
                (Declared::Function(function, functions - 1), self.functions.declare(&mut head, function)?)
            } else {
                let unlabelled =
                    [("constant", Declared::Constant), ("entry", Declared::Entry), ("version", Declared::Version)];
                let found = unlabelled.into_iter().find(|(keyword, _)| head.keyword(keyword));
                (found.ok_or_else(|| head.expected("a declaration"))?.1, Name::default())
            };
            let mut block = Vec::new();
            let mut is_open = matches!(declared, Declared::Type(..) | Declared::Function(..));
            while is_open {
                let mut line = lines.next().ok_or_else(|| head.error("the block has no `}`"))?;
                if line.eat("}") {
                    line.end()?;
                    is_open = false;
                } else {
                    block.push(line);
                }
            }
            items.push(Item { declared, label, head, block });
        }
        Ok(items)
    }

    fn define(&mut self, item: &Item<'a>) -> Parsed {
        let line = &mut { item.head };
        match item.declared {
            Declared::Type(kind, id) => {
                self.module.types[id.index()] = match kind {
                    TypeKind::Obj => TypeDef::Obj(self.obj(line, item)?.into()),
                    TypeKind::Struct => TypeDef::Struct(self.obj(line, item)?.into()),
                    TypeKind::Enum => TypeDef::Enum(self.enumeration(line, item)?.into()),
                    _ => TypeDef::Virtual(self.members(item, "field", Self::field)?),
                };
                line.expect("{")?;
            }
            Declared::Global(id) => {
                line.expect(":")?;
                self.module.globals[id.index()] = self.ty(line)?;
            }
            Declared::Native(id) => {
                let path = item.name();
                let at = path.iter().position(|&byte| byte == b'@');
                let at = at.ok_or_else(|| line.error("a native is named `library@name`"))?;
                let (library, name) = (self.string(&path[..at]), self.string(&path[at + 1..]));
                let signature = self.signature(line, 0, |_| Ok(()))?;
                let ty = self.unnamed(TypeDef::Fun(signature));
                self.module.natives.push(Native { library, name, ty, id });
            }
            Declared::Function(id, _) => {
                let signature = self.signature(line, 0, |line| line.name().and_then(|_| line.expect(":")))?;
                let (regs, ops) = (signature.args.clone(), Code::from_iter([]));
                let ty = self.unnamed(TypeDef::Fun(signature));
                self.module.functions.push(Function { id, ty, regs, ops, debug: Vec::new().into() });
                line.expect("{")?;
                if item.block.iter().any(|&line| body::is_position(line)) {
                    self.module.debug_files.get_or_insert_default();
                }
            }
            Declared::Entry => self.entry = Some(self.functions.find(line, "function")?),
            Declared::Version => {
                let known = |word: &str| word.parse().ok().filter(|v| (OLDEST_VERSION..=NEWEST_VERSION).contains(v));
                self.module.version = line.word("a supported version", known)?;
            }
            Declared::Constant => return Ok(()),
        }
        line.end()
    }

    fn complete(&mut self, item: &Item<'a>) -> Parsed {
        match item.declared {
            Declared::Type(TypeKind::Obj | TypeKind::Struct, id) => {
                let bindings = self.members(item, "bind", |parser, line| parser.binding(line, id))?;
                if let TypeDef::Obj(obj) | TypeDef::Struct(obj) = &mut self.module.types[id.index()] {
                    obj.bindings = bindings;
                }
            }
            Declared::Function(_, index) => body::parse(self, index, item.head, &item.block)?,
            Declared::Constant => self.constant(&mut { item.head })?,
            _ => {}
        }
        Ok(())
    }

    /// Parses the lines of a type's block that start with `keyword`.
    fn members<T>(
        &mut self,
        item: &Item<'a>,
        keyword: &str,
        mut member: impl FnMut(&mut Self, &mut Line<'a>) -> Parsed<T>,
    ) -> Parsed<Box<[T]>> {
        let is_class = matches!(item.declared, Declared::Type(TypeKind::Obj | TypeKind::Struct, _));
        let mut members = Vec::new();
        for mut line in item.block.iter().copied() {
            if line.keyword(keyword) {
                members.push(member(self, &mut line)?);
                line.end()?;
            } else if !is_class {
                return Err(line.expected(format_args!("`{keyword}`")));
            } else if !["field", "method", "bind"].iter().any(|other| line.keyword(other)) {
                return Err(line.expected("`field`, `method` or `bind`"));
            }
        }
        Ok(members.into())
    }

    fn obj(&mut self, line: &mut Line<'a>, item: &Item<'a>) -> Parsed<ObjDef> {
        Ok(ObjDef {
            name: self.string(item.name()),
            parent: line.keyword("extends").then(|| self.types.find(line, "type")).transpose()?,
            global: self.class_global(line)?,
            first_field: 0,
            fields: self.members(item, "field", Self::field)?,
            protos: self.members(item, "method", Self::proto)?,
            bindings: Box::default(),
        })
    }

    fn enumeration(&mut self, line: &mut Line<'a>, item: &Item<'a>) -> Parsed<EnumDef> {
        let (name, global) = (self.string(item.name()), self.class_global(line)?);
        let constructors = self.members(item, "case", |parser, line| {
            let name = parser.string(&line.name()?);
            let params = if line.eat("(") { line.list(")", |line| parser.ty(line))? } else { Vec::new() };
            Ok(Constructor { name, params: params.into() })
        })?;
        Ok(EnumDef { name, global, constructors })
    }

    fn class_global(&self, line: &mut Line<'a>) -> Parsed<Option<GlobalId>> {
        line.keyword("global").then(|| self.globals.find(line, "global")).transpose()
    }

    fn field(&mut self, line: &mut Line<'a>) -> Parsed<Field> {
        let name = self.string(&line.name()?);
        line.expect(":")?;
        Ok(Field { name, ty: self.ty(line)? })
    }

    fn proto(&mut self, line: &mut Line<'a>) -> Parsed<Proto> {
        let name = self.string(&line.name()?);
        line.expect("=")?;
        let function = self.functions.find(line, "function")?;
        Ok(Proto { name, function, slot: line.keyword("slot").then(|| line.index()).transpose()? })
    }

    fn binding(&self, line: &mut Line<'a>, class: TypeId) -> Parsed<Binding> {
        let field = if line.at_number() {
            line.index()?
        } else {
            let name = line.name()?;
            let field = Members::Fields(class).find(&self.module, &name);
            field.ok_or_else(|| line.error(format_args!("unknown field {}", lex::Quoted(&name))))?
        };
        line.expect("=")?;
        Ok(Binding { field, function: self.functions.find(line, "function")? })
    }

    fn constant(&mut self, line: &mut Line<'a>) -> Parsed {
        let global = self.globals.find(line, "global")?;
        let ty = self.module.globals[global.index()];
        line.expect("(")?;
        let mut indices = 0..;
        let fields = line.list(")", |line| {
            let field = indices.next().and_then(|index| self.module.field(ty, index));
            Ok(match self.module.kind(field.ok_or_else(|| line.error("the constant has too many fields"))?.ty) {
                TypeKind::I32 => self.int(line.int()?).0,
                TypeKind::F64 => self.float(line.float()?).0,
                TypeKind::Bool => line.flag()?.into(),
                TypeKind::Bytes => self.string(&line.quoted()?).0,
                TypeKind::Type => self.ty(line)?.0,
                _ => self.globals.find(line, "global")?.0,
            })
        })?;
        self.module.constants.push(Constant { global, fields: fields.into() });
        line.end()
    }

    pub(super) fn ty(&mut self, line: &mut Line<'a>) -> Parsed<TypeId> {
        self.nested_type(line, 0)
    }

    fn nested_type(&mut self, line: &mut Line<'a>, level: usize) -> Parsed<TypeId> {
        let level = NESTING.check(level + 1)?;
        let mut after = *line;
        let name = after.name().map_err(|_| line.expected("a type"))?;
        let def = match &*name {
            b"fun" => TypeDef::Fun(self.signature(&mut after, level, |_| Ok(()))?),
            b"method" => TypeDef::Method(self.signature(&mut after, level, |_| Ok(()))?),
            b"ref" | b"null" | b"packed" | b"abstract" => {
                after.expect("<")?;
                let def = match &*name {
                    b"ref" => TypeDef::Ref(self.nested_type(&mut after, level)?),
                    b"null" => TypeDef::Null(self.nested_type(&mut after, level)?),
                    b"packed" => TypeDef::Packed(self.nested_type(&mut after, level)?),
                    _ => TypeDef::Abstract(self.string(&after.name()?)),
                };
                after.expect(">")?;
                def
            }
            keyword => match basic_kind(keyword) {
                Some(kind) => TypeDef::Basic(kind),
                None => return self.types.find(line, "type"),
            },
        };
        *line = after;
        Ok(self.unnamed(def))
    }

    fn signature(
        &mut self,
        line: &mut Line<'a>,
        level: usize,
        before_argument: fn(&mut Line<'a>) -> Parsed,
    ) -> Parsed<FunDef> {
        line.expect("(")?;
        let args = line.list(")", |line| before_argument(line).and_then(|()| self.nested_type(line, level)))?;
        ARGUMENTS.check(args.len())?;
        line.expect("->")?;
        Ok(FunDef { args: args.into(), ret: self.nested_type(line, level)? })
    }

    fn unnamed(&mut self, def: TypeDef) -> TypeId {
        *self.unnamed_types.entry(def).or_insert_with_key(|def| TypeId(push(&mut self.module.types, def.clone())))
    }

    pub(super) fn string(&mut self, value: &[u8]) -> StringId {
        StringId(*self.strings.entry(value.into()).or_insert_with(|| self.module.strings.push(value)))
    }

    pub(super) fn bytes(&mut self, value: &[u8]) -> BytesId {
        BytesId(if self.module.version < 5 { self.string(value).0 } else { self.module.bytes.push(value) })
    }

    pub(super) fn file(&mut self, path: &[u8]) -> u32 {
        *self.files.entry(path.into()).or_insert_with(|| self.module.debug_files.get_or_insert_default().push(path))
    }

    pub(super) fn int(&mut self, value: i32) -> IntId {
        IntId(*self.ints.entry(value).or_insert_with(|| push(&mut self.module.ints, value)))
    }

    pub(super) fn float(&mut self, value: f64) -> FloatId {
        FloatId(*self.floats.entry(value.to_bits()).or_insert_with(|| push(&mut self.module.floats, value)))
    }
}
