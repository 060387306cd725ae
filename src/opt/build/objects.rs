//! Making objects, closures, boxes and enum values.

use super::Builder;
use super::access::{field_slot, structure_slot};
use crate::bytecode::{Reg, TypeKind};
use crate::gc;
use crate::opt::ir::{Allocation, Binary, Inst, Storage, Test, Value};
use crate::opt::known::{Data, Known};
use crate::opt::memory::{Access, Effects, Region, Slot};
use crate::opt::{helpers, layout};
use crate::platform::Class as Repr;
use crate::runtime::{Callee, Closure, ClosureKind, Constructor, Dyn, DynObj, Field, Place, Type, Value as _};

/// How deeply the literals of structures may be nested and still be followed.
const MAX_OPEN_LITERALS: usize = 16;

impl Builder<'_> {
    /// An object that starts with the type `header`, if any.
    pub(super) fn allocate(
        &mut self,
        storage: Storage,
        size: usize,
        header: Option<Type>,
        fields: &[(Slot, Value)],
    ) -> Value {
        self.facts.assumptions.instantiated.extend(header);
        let header = header.map(|ty| (layout::HEADER, self.ins.type_value(ty)));
        let fields = header.into_iter().chain(fields.iter().copied().filter(|field| field.0.repr != Repr::Void));
        let (size, site) = (size as u32, self.site());
        let allocation = Allocation { storage, size, fields: fields.collect(), self_pointers: Vec::new(), site };
        self.emit_throwing(Repr::I64, Inst::Allocate(allocation.into()), 0.0)
    }

    fn zeroed(&mut self, slots: impl Iterator<Item = Slot>) -> Vec<(Slot, Value)> {
        slots.map(|slot| (slot, self.ins.graph.constant(slot.repr, 0))).collect()
    }

    pub(super) fn new_object(&mut self, ty: Type) -> Value {
        match ty.kind() {
            TypeKind::Virtual => self.new_structure(ty),
            TypeKind::Obj | TypeKind::Struct if ty.methods().bindings.len() <= 4 => self.new_instance(ty),
            TypeKind::DynObj => self.allocate(Storage::Heap(gc::Kind::Scanned), DynObj::SIZE, Some(ty), &[]),
            _ => {
                let ty = self.ins.type_value(ty);
                self.call_helper(helpers::new_object(), &[ty], Effects::Reads, Repr::I64)
            }
        }
    }

    fn new_instance(&mut self, class: Type) -> Value {
        self.facts.assumptions.instantiated.insert(class);
        let layout = class.layout();
        let slot = |field: &Field| match field.place() {
            Place::Inline(offset) if field.ty.kind() != TypeKind::Packed => Some(field_slot(class, field, offset)),
            _ => None,
        };
        let fields = self.zeroed(layout.fields.iter().filter_map(slot));
        let header = (class.kind() == TypeKind::Obj).then_some(class);
        let object = self.allocate(Storage::Heap(layout.block_kind), layout.block_size as usize, header, &fields);
        for binding in class.methods().bindings {
            let closure = match binding.shared {
                Some(shared) => self.ins.graph.address(Known::Closure(shared.to_word() as usize, binding.callee)),
                None => self.bind(binding.callee, object),
            };
            let Access { base, slot } = self.locate(object, class, &layout.fields[binding.field as usize]);
            self.ins.store(base, slot, closure);
        }
        object
    }

    fn new_structure(&mut self, ty: Type) -> Value {
        let structure = ty.structure();
        let slots = structure.fields.iter().map(structure_slot);
        let fields = self.zeroed(slots.chain([layout::VIRTUAL_VALUE]));
        let object = self.allocate(Storage::Heap(gc::Kind::Scanned), structure.block_size(), Some(ty), &fields);
        if let Inst::Allocate(allocation) = &mut self.ins.graph[object] {
            let pointer = |(index, field)| (layout::virtual_pointer(index), structure_slot(field).offset);
            allocation.self_pointers = structure.fields.iter().enumerate().map(pointer).collect();
            // A debugger can reach any variable.
            if self.request.optimises && !self.linked().is_debuggable() {
                let unshared = &mut self.facts.unshared_structures;
                unshared.drain(..unshared.len().saturating_sub(MAX_OPEN_LITERALS));
                unshared.push(object);
            }
        }
        object
    }

    pub(super) fn closure(&mut self, ty: Type, callee: Value, value: Value) -> Value {
        let kind = self.ins.int(ClosureKind::Bound as i32);
        let fields = [(layout::CLOSURE_CALLEE, callee), (layout::CLOSURE_KIND, kind), (layout::CLOSURE_VALUE, value)];
        self.allocate(Storage::Heap(gc::Kind::Scanned), Closure::SIZE, Some(ty), &fields)
    }

    pub(super) fn bind(&mut self, callee: Callee, value: Value) -> Value {
        let address = self.ins.graph.address(Known::Callee(callee));
        self.closure(callee.ty().bound(), address, value)
    }

    pub(super) fn bind_virtual(&mut self, object: Reg, method: u32) -> Value {
        let (callee, object) = (self.virtual_method(object, method), self.get(object));
        match self.ins.graph.as_callee(callee) {
            Some(callee) => self.bind(callee, object),
            None => self.call_helper(helpers::bind(), &[callee, object], Effects::Reads, Repr::I64),
        }
    }

    /// Boxes a value whose type is not dynamic.
    pub(super) fn boxed(&mut self, value: Value, ty: Type) -> Value {
        let storage = match ty.kind() {
            TypeKind::I32 => Storage::IntBox,
            TypeKind::Bool => Storage::BoolBox,
            _ => Storage::Heap(ty.block_kind()),
        };
        self.allocate(storage, Dyn::BOX_SIZE, Some(ty), &[(layout::payload(ty), value)])
    }

    pub(super) fn make_enum(&mut self, dst: Reg, constructor: u32, args: &[Reg]) -> Value {
        let case = self.linked().constructor(self.frame.body.function().reg_type(dst), constructor);
        let mut fields = self.zeroed((0..case.layout.params().len()).map(|index| parameter_slot(case.layout, index)));
        fields.iter_mut().zip(args).for_each(|(field, &arg)| field.1 = self.get(arg));
        fields.push((layout::ENUM_TAG, self.ins.int(case.tag as i32)));
        self.allocate(Storage::Heap(case.layout.block_kind()), case.layout.size(), Some(self.ty(dst)), &fields)
    }

    pub(super) fn enum_index(&mut self, src: Reg) -> Value {
        let value = self.get(src);
        if self.ty(src).kind() != TypeKind::Enum && self.linked().is_reloadable() {
            return self.call_helper(helpers::enum_index(), &[value], Effects::Reads, Repr::I32);
        }
        let tag = self.ins.load(value, layout::ENUM_TAG);
        let Some(order) = self.linked().enum_order(self.frame.body.function().reg_type(src)) else { return tag };
        let mut outcomes = Default::default();
        let (count, table) =
            (self.ins.int(order.len() as i32), self.ins.address(Known::Data(order.as_ptr() as usize, Data::Other)));
        self.outcome_when(&mut outcomes, !self.ins.test(Test::Below, tag, count), 0.0, |_| tag);
        let position = self.ins.word_of(tag);
        let distance = self.ins.binary_with(Binary::Mul, position, size_of::<u32>() as i64);
        let entry = self.ins.binary(Binary::Add, table, distance);
        let index = self.ins.load(entry, Slot::plain(Repr::I32, 0, Region::Immutable));
        outcomes.extend(self.ins.only(index));
        self.ins.join_as(outcomes, Repr::I32)
    }

    /// Where an enum value keeps a parameter.
    pub(super) fn parameter(&mut self, object: Reg, constructor: u32, index: u32) -> Access {
        let case = self.linked().constructor(self.frame.body.function().reg_type(object), constructor);
        let mut base = self.get(object);
        if self.linked().is_reloadable() {
            let (tag, expected) = (self.ins.load(base, layout::ENUM_TAG), self.ins.int(case.tag as i32));
            let mut outcomes = Default::default();
            self.outcome_when(&mut outcomes, !self.ins.equal(tag, expected), 0.0, |this| {
                this.call_helper(helpers::enum_as(), &[base, expected], Effects::Reads, Repr::I64)
            });
            outcomes.extend(self.ins.only(base));
            base = self.ins.join_as(outcomes, Repr::I64);
        }
        Access { base, slot: parameter_slot(case.layout, index as usize) }
    }
}

fn parameter_slot(constructor: &Constructor, index: usize) -> Slot {
    Slot::of(constructor.params()[index], constructor.offsets()[index] as usize, Region::Parameter)
}
