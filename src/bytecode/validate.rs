//! Checks everything in a module but its opcodes, so that linking can rely on it.

use super::error::ensure_intact;
use super::limits::{NESTING, TYPE_SIZE};
use super::{
    Constant, Definition, Field, FunctionId, GlobalId, LoadError, Module, ObjDef, StringId, TypeDef, TypeId, TypeKind,
};

type Checked = Result<(), LoadError>;

impl Module {
    /// Also fills in what is derived: `definitions` and each class's `first_field`.
    pub(super) fn validate(&mut self) -> Checked {
        self.definitions = definitions(self)?;
        Indices { module: self, all_utf8: str::from_utf8(&self.strings.data).is_ok() }.check()?;

        let mut extents = vec![Visit::New; self.types.len()];
        for index in 0..self.types.len() {
            let extent = measure(self, TypeId(index as u32), 0, &mut extents)?;
            if let TypeDef::Obj(obj) | TypeDef::Struct(obj) = &mut self.types[index] {
                obj.first_field = extent.fields - obj.fields.len() as u32;
            }
        }
        for (index, def) in self.types.iter().enumerate() {
            if let Some(obj) = def.as_obj() {
                check_methods(self, obj)?;
                check_bindings(self, TypeId(index as u32), obj)?;
            }
        }
        self.constants.iter().try_for_each(|constant| check_constant(self, constant))?;
        let runnable = self.function(self.entry).is_some() && self.signature(self.entry).args.is_empty();
        ensure_intact!(runnable, "the entry point is not a function without arguments");
        Ok(())
    }
}

fn definitions(module: &Module) -> Result<Vec<Definition>, LoadError> {
    const UNDEFINED: Definition = Definition::Native(u32::MAX);
    let functions = (0..).zip(&module.functions).map(|(index, function)| (function.id, Definition::Function(index)));
    let natives = (0..).zip(&module.natives).map(|(index, native)| (native.id, Definition::Native(index)));
    let mut definitions = vec![UNDEFINED; module.functions.len() + module.natives.len()];
    for (id, definition) in functions.chain(natives) {
        let is_free = definitions.get(id.index()) == Some(&UNDEFINED);
        ensure_intact!(is_free, "function number {} is out of range or used twice", id.0.cast_signed());
        definitions[id.index()] = definition;
    }
    Ok(definitions)
}

#[inline]
fn exists(what: &str, index: u32, count: usize) -> Checked {
    ensure_intact!((index as usize) < count, "{what} {} does not exist", { index }.cast_signed());
    Ok(())
}

/// Checks that each index outside opcodes and constants points to something of the right kind.
struct Indices<'a> {
    module: &'a Module,
    all_utf8: bool,
}

impl Indices<'_> {
    fn check(&self) -> Checked {
        let module = self.module;
        module.types.iter().try_for_each(|def| self.type_def(def))?;
        self.types(&module.globals)?;
        for native in &module.natives {
            self.name(native.library)?;
            self.name(native.name)?;
            self.function_type(native.ty)?;
        }
        for function in &module.functions {
            self.function_type(function.ty)?;
            self.types(&function.regs)?;
        }
        self.function(module.entry)
    }

    fn name(&self, id: StringId) -> Checked {
        exists("string", id.0, self.module.strings.len())?;
        ensure_intact!(self.all_utf8 || str::from_utf8(self.module.string(id)).is_ok(), "a name is not UTF-8");
        Ok(())
    }

    fn ty(&self, id: TypeId) -> Result<TypeKind, LoadError> {
        exists("type", id.0, self.module.types.len())?;
        Ok(self.module.kind(id))
    }

    fn types(&self, ids: &[TypeId]) -> Checked {
        ids.iter().map(|id| id.0).max().map_or(Ok(()), |highest| exists("type", highest, self.module.types.len()))
    }

    fn function_type(&self, id: TypeId) -> Checked {
        ensure_intact!(self.ty(id)? == TypeKind::Fun, "a function has type {}, which is not a function type", id.0);
        Ok(())
    }

    fn function(&self, id: FunctionId) -> Checked {
        exists("function", id.0, self.module.function_id_count())
    }

    fn class_global(&self, global: Option<GlobalId>) -> Checked {
        let Some(id) = global else { return Ok(()) };
        exists("global", id.0, self.module.globals.len())?;
        ensure_intact!(self.ty(self.module.globals[id.index()])?.is_pointer(), "global {} cannot hold a class", id.0);
        Ok(())
    }

    fn fields(&self, fields: &[Field]) -> Checked {
        fields.iter().try_for_each(|field| self.name(field.name).and(self.ty(field.ty).map(drop)))
    }

    fn type_def(&self, def: &TypeDef) -> Checked {
        match def {
            TypeDef::Basic(_) => Ok(()),
            TypeDef::Fun(fun) | TypeDef::Method(fun) => self.types(&fun.args).and(self.ty(fun.ret).map(drop)),
            TypeDef::Obj(obj) | TypeDef::Struct(obj) => self.obj(def.kind(), obj),
            TypeDef::Virtual(fields) => self.fields(fields),
            TypeDef::Abstract(name) => self.name(*name),
            TypeDef::Enum(def) => {
                self.name(def.name)?;
                self.class_global(def.global)?;
                def.constructors.iter().try_for_each(|case| self.name(case.name).and(self.types(&case.params)))
            }
            TypeDef::Ref(inner) | TypeDef::Null(inner) => self.ty(*inner).map(drop),
            TypeDef::Packed(inner) => {
                ensure_intact!(self.ty(*inner)? == TypeKind::Struct, "type {} is packed but not a struct", inner.0);
                Ok(())
            }
        }
    }

    fn obj(&self, kind: TypeKind, obj: &ObjDef) -> Checked {
        self.name(obj.name)?;
        if let Some(parent) = obj.parent {
            let (name, expected) = (self.module.name(obj.name), kind.name());
            ensure_intact!(self.ty(parent)? == kind, "the parent of {name:?} is not a {expected}");
        }
        self.class_global(obj.global)?;
        self.fields(&obj.fields)?;
        obj.protos.iter().try_for_each(|proto| self.name(proto.name).and(self.function(proto.function)))?;
        obj.bindings.iter().try_for_each(|binding| self.function(binding.function))
    }
}

#[derive(Clone, Copy)]
enum Visit {
    New,
    Open,
    Done(Extent),
}

#[derive(Clone, Copy, Default)]
struct Extent {
    depth: u32,
    size: u32,
    /// Inherited ones included.
    fields: u32,
}

/// Measures what a type contains by value: a class its parent and packed fields, and other types their parameters.
/// Recursion is legal only through a class's fields, a virtual or an enum.
fn measure(module: &Module, ty: TypeId, level: usize, visits: &mut [Visit]) -> Result<Extent, LoadError> {
    match visits[ty.index()] {
        Visit::Done(extent) => return Ok(extent),
        Visit::Open => return Err(LoadError::Damaged(format!("type {} contains itself", ty.0))),
        Visit::New => visits[ty.index()] = Visit::Open,
    }
    NESTING.check(level)?;
    let def = module.ty(ty);
    let own_fields = def.as_obj().map_or(0, |obj| obj.fields.len() as u32);
    let mut extent = Extent { depth: 0, size: 1 + own_fields, fields: own_fields };
    let mut include = |part: TypeId| {
        let by_reference = def.as_obj().is_none() && module.ty(part).as_obj().is_some();
        let part = if by_reference { Extent::default() } else { measure(module, part, level + 1, visits)? };
        extent.depth = NESTING.check(extent.depth.max(part.depth + 1) as usize)? as u32;
        extent.size = TYPE_SIZE.check((extent.size + part.size.max(1)) as usize)? as u32;
        Ok::<_, LoadError>(part)
    };
    if let Some(obj) = def.as_obj() {
        for field in &obj.fields {
            if let TypeDef::Packed(inner) = module.ty(field.ty) {
                include(*inner)?;
            }
        }
        let inherited = obj.parent.map(include).transpose()?;
        extent.fields += inherited.map_or(0, |parent| parent.fields);
    } else if let Some(fun) = def.as_fun() {
        fun.args.iter().chain([&fun.ret]).try_for_each(|&part| include(part).map(drop))?;
    } else if let Some(inner) = def.parameter() {
        include(inner)?;
    }
    visits[ty.index()] = Visit::Done(extent);
    Ok(extent)
}

fn check_methods(module: &Module, obj: &ObjDef) -> Checked {
    let arity = |function| module.signature(function).args.len();
    let path = |method| format!("{}.{}", module.name(obj.name), module.name(method));
    for proto in &obj.protos {
        ensure_intact!(arity(proto.function) > 0, "method {:?} has no receiver", path(proto.name));
        let Some(slot) = proto.slot else { continue };
        if let Some(overridden) = obj.parent.and_then(|parent| module.method(parent, slot)) {
            let same_arity = arity(overridden.function) == arity(proto.function);
            ensure_intact!(same_arity, "method {:?} does not fit the one it overrides", path(proto.name));
        } else {
            let ancestors = obj.parent.into_iter().flat_map(|parent| module.lineage(parent));
            let methods = ancestors.map(|ancestor| ancestor.protos.len()).sum::<usize>() + obj.protos.len();
            ensure_intact!((slot as usize) < methods, "method {:?} is outside the virtual table", path(proto.name));
        }
    }
    Ok(())
}

fn check_bindings(module: &Module, ty: TypeId, obj: &ObjDef) -> Checked {
    for binding in &obj.bindings {
        let arity = module.signature(binding.function).args.len();
        let fits = match module.field(ty, binding.field).map(|field| module.ty(field.ty)) {
            Some(TypeDef::Fun(fun)) => arity == fun.args.len() || arity == fun.args.len() + 1,
            Some(TypeDef::Basic(TypeKind::Dyn)) => arity > 0,
            _ => false,
        };
        let field = binding.field.cast_signed();
        ensure_intact!(fits, "field {field} of {:?} cannot hold the function bound to it", module.name(obj.name));
    }
    Ok(())
}

fn check_constant(module: &Module, constant: &Constant) -> Checked {
    let global = constant.global;
    exists("global", global.0, module.globals.len())?;
    let fields = match module.ty(module.globals[global.index()]).as_obj() {
        Some(obj) if obj.first_field == 0 && obj.fields.len() == constant.fields.len() => &obj.fields,
        _ => return Err(LoadError::Damaged(format!("a constant does not fit global {}", global.0))),
    };
    for (field, &value) in fields.iter().zip(&constant.fields) {
        match module.kind(field.ty) {
            TypeKind::Bool => {}
            TypeKind::I32 => exists("integer", value, module.ints.len())?,
            TypeKind::F64 => exists("float", value, module.floats.len())?,
            TypeKind::Bytes => exists("string", value, module.strings.len())?,
            TypeKind::Type => exists("type", value, module.types.len())?,
            kind => {
                exists("global", value, module.globals.len())?;
                let source = module.kind(module.globals[value as usize]);
                let fits = kind.is_pointer() && kind != TypeKind::Packed && source.is_pointer();
                ensure_intact!(fits, "the constant for global {} has a field that cannot be set", global.0);
            }
        }
    }
    Ok(())
}
