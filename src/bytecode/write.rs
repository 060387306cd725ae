//! Writes a `.hl` file. What the Haxe compiler wrote comes back byte for byte.

use super::cursor::write_index;
use super::pool::Strings;
use super::{Field, Function, GlobalId, MAGIC, Module, ObjDef, TypeDef, TypeId};

/// Encodes as -1.
const NONE: u32 = u32::MAX;

impl Module {
    pub(crate) fn write(&self) -> Vec<u8> {
        let mut out = Writer(MAGIC.to_vec());
        out.0.push(self.version);
        out.indices([self.debug_files.is_some().into()]);
        out.counts([self.ints.len(), self.floats.len(), self.strings.len()]);
        if self.version >= 5 {
            out.counts([self.bytes.starts.len()]);
        }
        out.counts([self.types.len(), self.globals.len(), self.natives.len()]);
        out.counts([self.functions.len(), self.constants.len()]);
        out.indices([self.entry.0]);

        out.0.extend(self.ints.iter().flat_map(|int| int.to_le_bytes()));
        out.0.extend(self.floats.iter().flat_map(|float| float.to_le_bytes()));
        out.strings(&self.strings);
        if self.version >= 5 {
            out.sized(&self.bytes.data);
            out.indices(self.bytes.starts.iter().copied());
        }
        if let Some(files) = &self.debug_files {
            out.counts([files.len()]);
            out.strings(files);
        }
        self.types.iter().for_each(|ty| out.type_def(ty));
        out.types(&self.globals);
        for native in &self.natives {
            out.indices([native.library.0, native.name.0, native.ty.0, native.id.0]);
        }
        self.functions.iter().for_each(|function| out.function(function));
        for constant in &self.constants {
            out.indices([constant.global.0, constant.fields.len() as u32]);
            out.indices(constant.fields.iter().copied());
        }
        out.0
    }
}

struct Writer(Vec<u8>);

impl Writer {
    fn indices(&mut self, indices: impl IntoIterator<Item = u32>) {
        indices.into_iter().for_each(|index| write_index(&mut self.0, index));
    }

    fn counts(&mut self, counts: impl IntoIterator<Item = usize>) {
        self.indices(counts.into_iter().map(|count| count as u32));
    }

    fn types(&mut self, types: &[TypeId]) {
        self.indices(types.iter().map(|ty| ty.0));
    }

    fn sized(&mut self, data: &[u8]) {
        self.0.extend((data.len() as u32).to_le_bytes());
        self.0.extend(data);
    }

    fn strings(&mut self, strings: &Strings) {
        self.sized(&strings.data);
        self.counts((0..strings.len()).map(|index| strings.get(index).len()));
    }

    fn fields(&mut self, fields: &[Field]) {
        self.indices(fields.iter().flat_map(|field| [field.name.0, field.ty.0]));
    }

    fn type_def(&mut self, ty: &TypeDef) {
        self.0.push(ty.kind() as u8);
        match ty {
            TypeDef::Basic(_) => {}
            TypeDef::Fun(fun) | TypeDef::Method(fun) => {
                self.0.push(fun.args.len() as u8);
                self.types(&fun.args);
                self.indices([fun.ret.0]);
            }
            TypeDef::Obj(obj) | TypeDef::Struct(obj) => self.obj(obj),
            TypeDef::Virtual(fields) => {
                self.counts([fields.len()]);
                self.fields(fields);
            }
            TypeDef::Abstract(name) => self.indices([name.0]),
            TypeDef::Enum(def) => {
                self.indices([def.name.0, optional_global(def.global), def.constructors.len() as u32]);
                for constructor in &def.constructors {
                    self.indices([constructor.name.0, constructor.params.len() as u32]);
                    self.types(&constructor.params);
                }
            }
            TypeDef::Ref(inner) | TypeDef::Null(inner) | TypeDef::Packed(inner) => self.indices([inner.0]),
        }
    }

    fn obj(&mut self, obj: &ObjDef) {
        self.indices([obj.name.0, obj.parent.map_or(NONE, |parent| parent.0), optional_global(obj.global)]);
        self.counts([obj.fields.len(), obj.protos.len(), obj.bindings.len()]);
        self.fields(&obj.fields);
        self.indices(obj.protos.iter().flat_map(|proto| [proto.name.0, proto.function.0, proto.slot.unwrap_or(NONE)]));
        self.indices(obj.bindings.iter().flat_map(|binding| [binding.field, binding.function.0]));
    }

    fn function(&mut self, function: &Function) {
        self.indices([function.ty.0, function.id.0]);
        self.counts([function.regs.len(), function.ops.len()]);
        self.types(&function.regs);
        self.0.extend_from_slice(function.ops.encoded());
        self.0.extend_from_slice(&function.debug);
    }
}

fn optional_global(global: Option<GlobalId>) -> u32 {
    global.map_or(0, |global| global.0 + 1)
}
