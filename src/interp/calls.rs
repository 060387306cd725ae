//! Calls of every kind.

use smallvec::SmallVec;

use super::frame::Frame;
use super::instruction::Instruction;
use super::memory::virtual_pointer;
use super::operands::Translator;
use crate::bytecode::{Reg, TypeKind};
use crate::link::{Function, Observed};
use crate::runtime::{self, Arguments, Callee, Closure, Dyn, Result, Type, Value, Virtual, Word, null_access};

/// Gives `call` the word `first`, if there is one, and then the registers in `args`.
#[inline(always)]
fn gather(
    frame: &Frame<'_>,
    first: Option<Word>,
    args: &[Reg],
    call: impl FnOnce(&[Word]) -> Result<Word>,
) -> Result<Word> {
    const USUAL_COUNT: usize = 7;
    let (mut few, many);
    let words = if args.len() <= USUAL_COUNT {
        few = [0; USUAL_COUNT + 1];
        few[0] = first.unwrap_or(0);
        few[1..].iter_mut().zip(args).for_each(|(word, &arg)| *word = frame.get(arg));
        &few[usize::from(first.is_none())..args.len() + 1]
    } else {
        many = first.into_iter().chain(args.iter().map(|&arg| frame.get(arg))).collect::<Arguments>();
        &many[..]
    };
    call(words)
}

#[inline(always)]
fn invoke(frame: &Frame<'_>, callee: Callee, first: Option<Word>, args: &[Reg]) -> Result<Word> {
    gather(frame, first, args, |args| callee.call(args))
}

#[inline(always)]
fn method_of(object: Dyn, slot: usize) -> Result<Callee> {
    object.ty().methods().vtable[slot].ok_or_else(null_access)
}

impl Translator<'_> {
    /// An instruction that sets `dst` to the result of a call, of which only some bits may count.
    fn call(&self, dst: Reg, call: impl Fn(&Frame<'_>) -> Result<Word> + Copy + 'static) -> Instruction {
        let mask = self.class(dst).truncate(Word::MAX);
        self.assign(dst, move |frame| Ok(call(frame)? & mask))
    }

    pub(super) fn call_direct(&self, dst: Reg, callee: Callee, args: &[Reg]) -> Instruction {
        let args = self.keep_slice(args);
        let Some(function) = Function::of(callee) else {
            return self.call(dst, move |frame| invoke(frame, callee, None, args.get(frame)));
        };
        // SAFETY: the interpreter makes the frame before it polls.
        let interpret = move |args: &[Word]| unsafe { function.run(args, super::call) };
        self.call(dst, move |frame| gather(frame, None, args.get(frame), |args| callee.call_or(args, interpret)))
    }

    fn vtable_slot(&self, object: Reg, method: u32) -> usize {
        self.linked.method(self.type_id(object), method) as usize
    }

    pub(super) fn bind_method(&self, dst: Reg, object: Reg, method: u32) -> Instruction {
        let (slot, object) = (self.vtable_slot(object, method), self.dynamic(object));
        self.assign(dst, move |frame| {
            let object = object.object(frame)?;
            runtime::alloc_closure(method_of(object, slot)?, object.to_word())
        })
    }

    pub(super) fn call_method(&self, dst: Reg, receiver: Reg, method: u32, args: &[Reg]) -> Instruction {
        if self.ty(receiver).kind() == TypeKind::Virtual {
            return self.call_through_virtual(dst, receiver, method, args);
        }
        let (slot, histogram) = (self.vtable_slot(receiver, method), self.histogram());
        let (receiver, args) = (self.dynamic(receiver), self.keep_slice(args));
        self.call(dst, move |frame| {
            let object = receiver.object(frame)?;
            frame.observe(histogram, Observed::Type(object.ty()));
            invoke(frame, method_of(object, slot)?, Some(object.to_word()), args.get(frame))
        })
    }

    /// A method that a virtual has no pointer for is found by name. That counts as a jump, for the profile.
    fn call_through_virtual(&self, dst: Reg, receiver: Reg, method: u32, args: &[Reg]) -> Instruction {
        let (field, histogram) = (self.linked.field(self.type_id(receiver), method), self.histogram());
        let (receiver, args, at) = (self.dynamic(receiver), self.keep_slice(args), self.at);
        self.call(dst, move |frame| {
            let (virt, args) = (receiver.object(frame)?, args.get(frame));
            let (object, pointer) = (virt.downcast().and_then(Virtual::value), virtual_pointer(virt, method));
            if field.ty.kind() == TypeKind::Method && !pointer.is_null() && object.is_some() {
                // SAFETY: a virtual that wraps an object keeps a method as its callee.
                let callee = unsafe { Callee::from_address_unchecked(pointer as usize) };
                frame.observe(histogram, Observed::Callee(callee));
                frame.profile.at(at).branch(false);
                return invoke(frame, callee, Some(object.to_word()), args);
            }
            frame.profile.histograms()[histogram].1.add(None, 1);
            frame.profile.at(at).branch(true);
            let words: Arguments = args.iter().map(|&arg| frame.get(arg)).collect();
            runtime::call_method_by_name(virt.to_word(), field.name, field.ty, &words)
        })
    }

    pub(super) fn call_closure(&self, dst: Reg, closure: Reg, args: &[Reg]) -> Instruction {
        if self.ty(closure) == Type::DYN {
            return self.call_dynamic(dst, closure, args);
        }
        let (closure, args, histogram) = (self.dynamic(closure), self.keep_slice(args), self.histogram());
        self.call(dst, move |frame| {
            // SAFETY: the register has a function type.
            let closure = unsafe { Closure::from_word(closure.object(frame)?.to_word()) };
            frame.observe(histogram, Observed::Callee(closure.callee()));
            invoke(frame, closure.callee(), closure.value(), args.get(frame))
        })
    }

    fn call_dynamic(&self, dst: Reg, function: Reg, args: &[Reg]) -> Instruction {
        let args = self.keep_slice(&args.iter().map(|&arg| self.dynamic(arg)).collect::<Vec<_>>());
        let (function, to) = (self.dynamic(function), self.ty(dst));
        self.assign(dst, move |frame| {
            let args: SmallVec<[_; 10]> = args.get(frame).iter().map(|arg| arg.get(frame)).collect();
            runtime::cast(runtime::call_dynamic(function.get(frame), &args)?.to_word(), Type::DYN, to)
        })
    }
}
