//! Reading and writing globals, fields, bytes and elements.

use super::Builder;
use super::emitter::Outcomes;
use crate::bytecode::{GlobalId, Reg, TypeKind};
use crate::link::Observations;
use crate::opt::ir::{Binary, Inst, Value};
use crate::opt::known::{Data, Known};
use crate::opt::memory::{Access, Effects, Region, Slot};
use crate::opt::{helpers, layout};
use crate::platform::Class as Repr;
use crate::runtime::stdlib::StdClass;
use crate::runtime::{Array, Field, Place, Type, Word};

impl Builder<'_> {
    pub(super) fn load_from(&mut self, base: Reg, slot: Slot) -> Value {
        let base = self.get(base);
        self.ins.load(base, slot)
    }

    pub(super) fn check_not_null(&mut self, value: Value) {
        let is_null = self.ins.is_zero(value);
        self.when(is_null, 0.0, |this| this.fail(helpers::null_access(), &[]));
    }

    fn global(&mut self, id: GlobalId, ty: Type) -> Access {
        let known = Known::Global(self.linked().global(id) as usize, self.linked().type_in_global(id), id);
        // Every collection scans the globals, so they need no barrier.
        Access { base: self.ins.graph.address(known), slot: Slot::plain(ty.class(), 0, Region::Global) }
    }

    pub(super) fn get_global(&mut self, id: GlobalId, ty: Type) -> Value {
        if let Some(object) = self.linked().constant(id) {
            let class = self.linked().ty(self.linked().module().globals[id.index()]);
            return self.ins.graph.address(match class.kind() {
                TypeKind::Obj if class.is_string() => Known::String(object as usize, class, id),
                TypeKind::Obj => Known::Object(object as usize, class, id),
                _ => Known::Data(object as usize, Data::Constant(id)),
            });
        }
        let Access { base, slot } = self.global(id, ty);
        self.ins.load(base, slot)
    }

    pub(super) fn set_global(&mut self, id: GlobalId, src: Reg) {
        let (Access { base, slot }, value) = (self.global(id, self.ty(src)), self.get(src));
        self.ins.store(base, slot, value);
    }

    fn field(&self, object: Reg, index: u32) -> &'static Field {
        self.linked().field(self.frame.body.function().reg_type(object), index)
    }

    /// Where an instance of a class or struct keeps a field.
    pub(super) fn locate(&mut self, object: Value, class: Type, field: &Field) -> Access {
        match field.place() {
            Place::Inline(offset) => Access { base: object, slot: field_slot(class, field, offset) },
            Place::Indirect(key) => {
                let args = [object, self.ins.int(key as i32)];
                let base = self.call_helper(helpers::field_address(), &args, Effects::Reads, Repr::I64);
                Access { base, slot: Slot::of(field.ty, 0, Region::Named(field.name)) }
            }
        }
    }

    /// Where a virtual finds a field, after `by_name` has taken the case that it has no pointer for it.
    fn locate_in_virtual(&mut self, virt: Value, index: u32, field: &Field, by_name: impl FnOnce(&mut Self)) -> Access {
        let is_method = field.ty.kind() == TypeKind::Method;
        let base =
            if is_method { self.ins.null() } else { self.ins.load(virt, layout::virtual_pointer(index as usize)) };
        let is_missing = self.ins.is_zero(base);
        // The interpreter counts an access by name as a jump.
        let [direct, named] = self.profile().map_or([0, 0], |profile| profile.at(self.frame.at).ways());
        self.when(is_missing, named as f32 / (direct as f32 + named as f32).max(1.0), |this| {
            if named == 0 {
                this.exit_unexpected();
            }
            by_name(this);
        });
        Access { base, slot: Slot::of(field.ty, 0, Region::Named(field.name)) }
    }

    pub(super) fn get_field(&mut self, dst: Reg, object: Reg, index: u32) -> Outcomes {
        let (field, ty, object) = (self.field(object, index), self.ty(object), self.get(object));
        let mut outcomes = Outcomes::new();
        let Access { base, slot } = match ty.kind() {
            TypeKind::Virtual => self.locate_in_virtual(object, index, field, |this| {
                outcomes = this.get_by_name(object, field.name, this.ty(dst), &Observations::default());
            }),
            _ => self.locate(object, ty, field),
        };
        let value = match field.ty.kind() {
            TypeKind::Packed => self.ins.binary_with(Binary::Add, base, slot.offset.into()),
            _ => self.ins.load(base, slot),
        };
        if field.ty == Type::BYTES && matches!(ty.std_class(), Some(StdClass::String | StdClass::NumberArray(_))) {
            self.facts.element_buffers.insert(value);
        }
        outcomes.extend(self.ins.only(value));
        outcomes
    }

    pub(super) fn set_field(&mut self, object: Reg, index: u32, src: Reg) {
        let (field, ty) = (self.field(object, index), self.ty(object));
        // To set one of its fields is not to share an object.
        let object = self.frame.ssa.get(&mut self.ins, object);
        let Access { base, slot } = match ty.kind() {
            TypeKind::Virtual
                if self.facts.unshared_structures.contains(&object) && field.ty.kind() != TypeKind::Method =>
            {
                Access { base: object, slot: structure_slot(&ty.structure().fields[index as usize]) }
            }
            TypeKind::Virtual => self.locate_in_virtual(object, index, field, |this| {
                this.facts.share(object);
                this.set_by_name(object, field.name, src, &Observations::default());
                this.fork_to(this.frame.at + 1, None);
            }),
            _ => self.locate(object, ty, field),
        };
        let value = self.get(src);
        if field.ty.kind() == TypeKind::Packed {
            let address = self.ins.binary_with(Binary::Add, base, slot.offset.into());
            self.copy_inline(address, value, field.ty.inner());
        } else {
            self.ins.store(base, slot, value);
        }
    }

    fn copy_inline(&mut self, address: Value, source: Value, ty: Type) {
        let args = [address, source, self.ins.int(ty.layout().size as i32)];
        self.call_helper(helpers::copy(), &args, Effects::Anything, Repr::Void);
    }

    /// An address, moved by `stride` times an unsigned index.
    pub(super) fn element_at(&mut self, base: Value, index: Value, stride: usize) -> Value {
        let index = self.ins.word_of(index);
        let distance = self.ins.binary_with(Binary::Mul, index, stride as i64);
        self.ins.binary(Binary::Add, base, distance)
    }

    /// The same, for an address and an index in registers.
    fn indexed(&mut self, base: Reg, index: Reg, stride: usize) -> Value {
        let (base, index) = (self.get(base), self.get(index));
        match self.ins.graph[index] {
            // Haxe works an element's offset out in 32 bits. Within a string or an array that cannot overflow, so the
            // shift can be part of the address.
            Inst::Binary(Binary::Shl, element, count)
                if self.facts.element_buffers.contains(&base)
                    && let Some(count @ 1..=3) = self.ins.graph.as_constant(count) =>
            {
                self.element_at(base, element, stride << count)
            }
            _ => self.element_at(base, index, stride),
        }
    }

    pub(super) fn get_bytes(&mut self, dst: Reg, bytes: Reg, offset: Reg, ty: Type) -> Value {
        let address = self.indexed(bytes, offset, 1);
        let value = self.ins.load(address, Slot::raw(ty, 0));
        self.ins.narrow(value, self.repr(dst))
    }

    pub(super) fn set_bytes(&mut self, bytes: Reg, offset: Reg, src: Reg, ty: Type) {
        let (address, value) = (self.indexed(bytes, offset, 1), self.get(src));
        let value = self.ins.narrow(value, ty.class());
        self.ins.store(address, Slot::raw(ty, 0), value);
    }

    /// An element's address, with its slot there unless it is an object held inline.
    fn element(&mut self, array: Reg, index: Reg, ty: Type) -> (Value, Option<Slot>) {
        match self.ty(array).kind() {
            TypeKind::Array => (self.indexed(array, index, ty.size()), Some(Slot::raw(ty, Array::DATA_OFFSET))),
            _ if ty.is_class() => (self.indexed(array, index, ty.layout().size as usize), None),
            _ => (self.indexed(array, index, size_of::<Word>()), Some(Slot::raw(ty, 0))),
        }
    }

    pub(super) fn get_element(&mut self, ty: Type, array: Reg, index: Reg) -> Value {
        let (address, slot) = self.element(array, index, ty);
        slot.map_or(address, |slot| self.ins.load(address, slot))
    }

    pub(super) fn set_element(&mut self, array: Reg, index: Reg, src: Reg) {
        let (ty, value) = (self.ty(src), self.get(src));
        match self.element(array, index, ty) {
            (address, Some(slot)) => self.ins.store(address, slot, value),
            (address, None) => self.copy_inline(address, value, ty),
        }
    }
}

/// A struct can lie in bytes or inside another, so its fields count as raw memory.
pub(super) fn field_slot(class: Type, field: &Field, offset: u32) -> Slot {
    match class.kind() {
        TypeKind::Struct => Slot::raw(field.ty, offset as usize),
        _ => Slot::of(field.ty, offset as usize, Region::Field(field.name)),
    }
}

/// Where a structure that holds its own data has a field of its layout.
pub(super) fn structure_slot(field: &Field) -> Slot {
    match field.place() {
        Place::Inline(offset) => Slot::of(field.ty, offset as usize, Region::Named(field.name)),
        Place::Indirect(_) => unreachable!("a structure's fields are inline"),
    }
}
