//! Loads, stores with the write barrier, and allocation.

use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::{self, InstBuilder, MemFlagsData, types};

use super::{Lowering, machine_type};
use crate::gc::{self, Mutator};
use crate::opt::ir::{Allocation, Block, Inst, Storage, Value};
use crate::opt::{Access, Known, Slot, helpers};
use crate::platform::{Class as Repr, HANDOFF_OFFSET, KEEPS_STORE_ORDER};
use crate::runtime::{Dyn, SMALL_INTS, SMALLEST_INT, Thread, Word};

/// Bytes may be read at any alignment.
fn flags() -> MemFlagsData {
    MemFlagsData::new().with_notrap()
}

impl Lowering<'_> {
    pub(super) fn load(&mut self, Access { base, slot }: Access) -> ir::Value {
        let base = self.value(base);
        self.load_at(base, slot.offset, slot.repr)
    }

    pub(super) fn load_at(&mut self, base: ir::Value, offset: i32, repr: Repr) -> ir::Value {
        let ins = self.builder.ins();
        match repr {
            Repr::U8 => ins.uload8(types::I32, flags(), base, offset),
            Repr::U16 => ins.uload16(types::I32, flags(), base, offset),
            _ => ins.load(machine_type(repr), flags(), base, offset),
        }
    }

    pub(super) fn load_from_thread(&mut self, offset: usize, repr: Repr) -> ir::Value {
        let thread = self.thread();
        self.load_at(thread, offset as i32, repr)
    }

    pub(super) fn store_at(&mut self, base: ir::Value, offset: i32, repr: Repr, value: ir::Value) {
        let ins = self.builder.ins();
        match repr {
            Repr::U8 => ins.istore8(flags(), value, base, offset),
            Repr::U16 => ins.istore16(flags(), value, base, offset),
            _ => ins.store(flags(), value, base, offset),
        };
    }

    fn store_value(&mut self, base: ir::Value, slot: Slot, stored: Value) {
        let value = match (&self.graph[stored], slot.repr) {
            // A float constant would take a detour through a vector register.
            (&Inst::Const(bits), Repr::F64) => self.builder.ins().iconst(types::I64, bits as i64),
            _ => self.value(stored),
        };
        self.store_at(base, slot.offset, slot.repr, value);
    }

    pub(super) fn store(&mut self, Access { base, slot }: Access, stored: Value) {
        let base = self.value(base);
        let may_be_new = slot.is_traced && !matches!(self.graph[stored], Inst::Const(_) | Inst::Address(_));
        if KEEPS_STORE_ORDER || !may_be_new {
            self.store_value(base, slot, stored);
        }
        if may_be_new {
            let address = self.builder.ins().iadd_imm_s(base, i64::from(slot.offset));
            if !KEEPS_STORE_ORDER {
                // A thread that finds the object must also find its type.
                let object = self.value(stored);
                self.builder.ins().atomic_store(flags(), object, address);
            }
            // A young collection scans a young object whole.
            if self.youngest == Some(base) {
                return;
            }
            let card = self.builder.ins().ushr_imm_u(address, i64::from(gc::CARD_SHIFT));
            let card = self.builder.ins().band_imm_u(card, gc::CARD_MASK as i64);
            let cards = self.load_from_thread(Thread::MUTATOR_OFFSET + Mutator::CARDS_OFFSET, Repr::I64);
            let (entry, dirty) = (self.builder.ins().iadd(cards, card), self.builder.ins().iconst(types::I8, 1));
            self.builder.ins().store(flags(), dirty, entry, 0);
        }
    }

    pub(super) fn allocate(&mut self, allocation: &Allocation, landing: Option<Block>) -> ir::Value {
        let payload = |this: &mut Self| this.value(allocation.fields.last().expect("a box has a payload").1);
        match allocation.storage {
            Storage::Heap(kind) => {
                let object = self.allocate_in_heap(allocation, kind, landing);
                *self.youngest.insert(object)
            }
            Storage::Frame | Storage::Register { .. } => {
                let base = self.room_in_frame(allocation);
                allocation.fields.iter().for_each(|&(slot, value)| self.store_value(base, slot, value));
                base
            }
            Storage::BoolBox => {
                let payload = payload(self);
                let is_true = self.builder.ins().icmp_imm_u(IntCC::NotEqual, payload, 0);
                self.shared_box(Known::BoolBoxes, is_true)
            }
            Storage::IntBox => {
                let payload = payload(self);
                let index = self.builder.ins().iadd_imm_s(payload, -i64::from(SMALLEST_INT));
                let count = SMALL_INTS.len() as i64;
                let is_large = self.builder.ins().icmp_imm_u(IntCC::UnsignedGreaterThanOrEqual, index, count);
                self.either(
                    is_large,
                    false,
                    |this| this.allocate_in_heap(allocation, gc::Kind::Data, landing),
                    |this| this.shared_box(Known::IntBoxes, index),
                )
            }
        }
    }

    fn room_in_frame(&mut self, allocation: &Allocation) -> ir::Value {
        const WORD: u32 = size_of::<Word>() as u32;
        let mut new_slot = |size| {
            let data = ir::StackSlotData::new(ir::StackSlotKind::ExplicitSlot, size, WORD.ilog2() as u8);
            self.builder.func.create_sized_stack_slot(data)
        };
        let (slot, offset) = match allocation.storage {
            Storage::Register { file, index } if let Some(count) = self.graph.register_files[file as usize] => {
                (*self.register_files.entry(file).or_insert_with(|| new_slot(count * WORD)), index * WORD)
            }
            _ => (new_slot(allocation.size), 0),
        };
        self.builder.ins().stack_addr(types::I64, slot, offset as i32)
    }

    fn shared_box(&mut self, table: Known, index: ir::Value) -> ir::Value {
        let index = self.builder.ins().uextend(types::I64, index);
        let distance = self.builder.ins().ishl_imm_u(index, i64::from(Dyn::BOX_SIZE.ilog2()));
        let table = self.known(table);
        self.builder.ins().iadd(table, distance)
    }

    fn allocate_in_heap(&mut self, allocation: &Allocation, kind: gc::Kind, landing: Option<Block>) -> ir::Value {
        let ask_collector = |this: &mut Self| {
            let request = helpers::allocation_request(allocation.size as usize, kind);
            let request = this.builder.ins().iconst(types::I64, request as i64);
            if landing.is_some() {
                let object = this.call_helper(helpers::allocate(), &[request], Repr::I64, allocation.site, landing);
                return object.expect("the helper has a result");
            }
            let thread = this.thread();
            this.store_at(thread, HANDOFF_OFFSET as i32, Repr::I64, request);
            this.call_rare(helpers::allocate_rarely(), allocation.site);
            this.load_from_thread(HANDOFF_OFFSET, Repr::I64)
        };
        // Where code is not expected to run, the quick way would only take time to compile.
        let object = match gc::inline_run(allocation.size as usize, kind).filter(|_| !self.never_runs) {
            None => ask_collector(self),
            Some(run) => {
                let (thread, cursor) = (self.thread(), (Thread::MUTATOR_OFFSET + run.offset_in_mutator) as i32);
                let object = self.load_at(thread, cursor, Repr::I64);
                let end = self.builder.ins().iadd_imm_u(object, run.rounded_size as i64);
                let limit = self.load_at(thread, cursor + size_of::<usize>() as i32, Repr::I64);
                let fits = self.builder.ins().icmp(IntCC::UnsignedLessThanOrEqual, end, limit);
                let bump = |this: &mut Self| {
                    this.store_at(thread, cursor, Repr::I64, end);
                    object
                };
                self.either(fits, true, bump, ask_collector)
            }
        };
        // The object is young and zeroed, so these need no barrier, and zeroes no store.
        for &(slot, value) in allocation.fields.iter().filter(|field| self.graph.as_constant(field.1) != Some(0)) {
            self.store_value(object, slot, value);
        }
        for &(slot, offset) in &allocation.self_pointers {
            let pointer = self.builder.ins().iadd_imm_s(object, i64::from(offset));
            self.store_at(object, slot.offset, slot.repr, pointer);
        }
        object
    }
}
