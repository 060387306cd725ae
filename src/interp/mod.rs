//! The interpreter: the first tier, and the reference that compiled code is tested against.
//!
//! It runs opcodes as they were read, since most code runs too seldom to repay any translation. It shares the runtime
//! and the layouts with compiled code, and none of its lowering.

mod arithmetic;
mod calls;
mod compare;
mod execute;
mod memory;

use crate::bytecode::{self, OpIndex, Reg};
use crate::gc;
use crate::link::{Body, Linked, Profile};
use crate::platform::Class;
use crate::runtime::{self, Activation, Result, Symbol, Thread, Type, Word};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

/// How the interpreter hands a long loop over to compiled code.
pub(crate) struct Promotion<'a> {
    /// How many times one frame loops before each request.
    pub iterations: u32,
    /// Asks for code that starts at this opcode, to be installed in the body.
    pub request: &'a dyn Fn(&Arc<Body>, OpIndex),
}

/// Interprets one call. Without `promotion`, nothing is recorded or compiled.
pub(crate) fn run(body: &Arc<Body>, args: &[Word], promotion: Option<&Promotion<'_>>) -> Result<Word> {
    let thread = Thread::current();
    thread.check_stack()?;
    let function = body.function();
    with_registers(function.regs.len(), &mut |registers| {
        registers.iter().zip(args).for_each(|(register, &arg)| register.set(arg));
        Activation::interpreted(thread, body.version.symbol(0), |position| {
            let (linked, profile) = (&*body.linked, body.version.profile());
            Frame { thread, body, linked, function, registers, position, profile, promotion, iterations: 0 }.run()
        })
    })
}

type WithRegisters<'a> = dyn FnMut(&[Cell<Word>]) -> Result<Word> + 'a;

/// Lends out zeroed registers in a place that the collector scans and that references may point into.
fn with_registers(count: usize, run: &mut WithRegisters<'_>) -> Result<Word> {
    #[inline(never)]
    fn on_stack<const COUNT: usize>(run: &mut WithRegisters<'_>) -> Result<Word> {
        run(&[const { Cell::new(0) }; COUNT])
    }
    match count {
        0..=8 => on_stack::<8>(run),
        9..=24 => on_stack::<24>(run),
        25..=64 => on_stack::<64>(run),
        65..=256 => on_stack::<256>(run),
        257..=1024 => on_stack::<1024>(run),
        _ => {
            // Registers are written with no barrier, so they have to be roots.
            let registers = vec![Cell::new(0); count];
            // SAFETY: the range is dropped before the registers.
            let _roots = unsafe { gc::RootRange::new(registers.as_ptr().cast(), size_of_val(&*registers)) };
            run(&registers)
        }
    }
}

struct Frame<'a> {
    thread: &'a Thread,
    body: &'a Arc<Body>,
    linked: &'a Linked,
    function: &'a bytecode::Function,
    registers: &'a [Cell<Word>],
    position: &'a Cell<Symbol>,
    profile: Option<&'a Profile>,
    promotion: Option<&'a Promotion<'a>>,
    iterations: u32,
}

impl Frame<'_> {
    fn run(&mut self) -> Result<Word> {
        let mut next = 0;
        loop {
            let thrown = match self.execute(next) {
                Ok(result) => return Ok(result),
                Err(thrown) => thrown,
            };
            // Compiled code that has taken a loop over sees to this function's handlers itself.
            let position = Some(self.position.get()).filter(|&position| position != Activation::HIDDEN);
            let Some(handler) = position.and_then(|position| self.body.version.verified.handler(position.op())) else {
                return Err(thrown);
            };
            self.set(handler.exception, self.thread.catch(thrown)?);
            next = handler.target as usize;
        }
    }

    /// Called on each backward jump. Gives the opcode to go on at, which is another if compiled code has run the loop.
    #[inline]
    fn loop_back(&mut self, header: OpIndex) -> Result<OpIndex> {
        self.thread.poll_if_asked()?;
        let Some(promotion) = self.promotion else { return Ok(header) };
        self.profile.get_or_insert_with(|| self.body.start_profile());
        let total = &self.body.version.iterations;
        total.store(total.load(Relaxed).saturating_add(1), Relaxed);
        self.iterations += 1;
        if self.iterations >= promotion.iterations {
            self.iterations = 0;
            (promotion.request)(self.body, header);
        }
        self.body.compiled_loop(header).map_or(Ok(header), |code| self.continue_in(code.addresses().start))
    }

    #[cold]
    #[inline(never)]
    fn continue_in(&self, code: usize) -> Result<OpIndex> {
        self.position.set(Activation::HIDDEN);
        let args = [(Class::I64, self.registers.as_ptr() as Word)].into_iter();
        // SAFETY: a loop's code takes the address of its frame's registers, and gives the opcode to go on at.
        Ok(unsafe { runtime::call_with_classes(code, args, Class::I32) }? as OpIndex)
    }

    #[inline(always)]
    fn register(&self, reg: Reg) -> &Cell<Word> {
        // SAFETY: the function is verified, and the frame has at least as many registers.
        unsafe { self.registers.get_unchecked(reg.index()) }
    }

    #[inline(always)]
    fn get(&self, reg: Reg) -> Word {
        self.register(reg).get()
    }

    #[inline(always)]
    fn set(&self, reg: Reg, word: Word) {
        self.register(reg).set(word);
    }

    #[inline(always)]
    fn ty(&self, reg: Reg) -> Type {
        self.linked.ty(self.function.reg_type(reg))
    }
}
