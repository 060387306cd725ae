//! What a host can do with an instance, from outside it or inside one of its own functions.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Instant;

use parking_lot::RwLock;
use rustc_hash::FxHashMap;

use super::convert::sealed::HaxeType;
use super::function::invoke;
use super::handle::Handles;
use super::interrupt::Control;
use super::{Arguments, Error, ErrorKind, FromHaxe, InterruptHandle, Object, Result, ToHaxe};
use crate::link::{Program, startup};
use crate::runtime::{self, Dyn, DynObj, Headed, Realm, Thread, Type, Value as _};
use crate::service::Service;

/// A running module. An [`Instance`](super::Instance) dereferences to one, and each host function is given one.
///
/// Any thread may use it, and several at once: they are then threads of the Haxe program.
pub struct Context {
    pub(super) this: Weak<Context>,
    /// It lives while the host has the instance or any Haxe code runs, and only then can anyone reach the context.
    program: OnceLock<Weak<Program>>,
    /// The same and its realm, without the steps that each call would take to them.
    shortcuts: (AtomicPtr<Program>, AtomicPtr<Realm>),
    /// Whether the static initialisers have been started.
    pub(super) has_begun: AtomicBool,
    pub(super) service: Arc<Service>,
    pub(super) handles: Arc<Handles>,
    pub(super) control: Arc<Control>,
    /// A class keeps its type for good.
    pub(super) classes: RwLock<FxHashMap<Box<str>, Type>>,
}

impl Context {
    pub(super) fn new(service: Arc<Service>) -> Arc<Context> {
        Arc::new_cyclic(|this| Context {
            this: this.clone(),
            program: OnceLock::new(),
            shortcuts: Default::default(),
            has_begun: AtomicBool::new(false),
            service,
            handles: Arc::default(),
            control: Arc::default(),
            classes: RwLock::default(),
        })
    }

    /// Comes before anything runs, and before the host has the context.
    pub(super) fn set_program(&self, program: &Arc<Program>) {
        self.program.get_or_init(|| Arc::downgrade(program));
        self.shortcuts.0.store(Arc::as_ptr(program).cast_mut(), Relaxed);
        self.shortcuts.1.store(Arc::as_ptr(program.realm()).cast_mut(), Relaxed);
    }

    #[inline]
    pub(super) fn program(&self) -> &Program {
        // SAFETY: the contracts of the field and of `set_program`.
        unsafe { &*self.shortcuts.0.load(Relaxed) }
    }

    pub(super) fn shared_program(&self) -> Arc<Program> {
        self.program.get().and_then(Weak::upgrade).expect("a context is reached only while its program lives")
    }

    /// Runs `body` as a thread of the program, which may then use the heap.
    #[inline]
    pub(super) fn enter<T>(&self, body: impl FnOnce() -> Result<T>) -> Result<T> {
        // SAFETY: as in `program`.
        Thread::enter(unsafe { &*self.shortcuts.1.load(Relaxed) }, || self.control.watch(body))
    }

    /// Gives a throw in the runtime to the host.
    #[inline]
    pub(super) fn check<T>(&self, outcome: runtime::Result<T>) -> Result<T> {
        outcome.map_err(|thrown| self.caught(thrown))
    }

    /// Runs the program's `main`, and then its event loop if it has one.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`] if the module has no `main`, or whatever the program fails with.
    pub fn run_main(&self) -> Result<()> {
        let linked = self.program().linked();
        let main = startup::from_main(linked.module())
            .ok_or_else(|| Error::of(ErrorKind::NotFound, "the module has no `main`"))?;
        self.enter(|| self.check(self.program().run_derived(&linked, main)))
    }

    /// Makes an instance of a class, as `new` does.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`], [`ErrorKind::Type`], or whatever the constructor fails with.
    pub fn construct<A: Arguments>(&self, class: &str, args: A) -> Result<Object> {
        let (ty, constructor) = (self.class(class)?, self.constructor(class)?);
        super::function::check_signature::<A, ()>(class, constructor.ty().bound())?;
        self.enter(|| {
            let object = self.check(runtime::alloc_object(ty))?;
            invoke::<A, ()>(self, constructor, Some(object), args)?;
            Object::lift(self, object, HaxeType(ty))
        })
    }

    /// The object that has a class's statics as its fields. The name is in full, as in `game.Player`.
    ///
    /// # Errors
    /// [`ErrorKind::NotFound`].
    pub fn class_object(&self, class: &str) -> Result<Object> {
        let global = self.class(class)?.global();
        let find = || {
            // SAFETY: a class's global holds its object, or null.
            global.and_then(|global| unsafe { Option::<Dyn>::from_word(global.read()) }).map(|object| self.hold(object))
        };
        self.enter(|| find().ok_or_else(|| Error::of(ErrorKind::NotFound, format!("{class} has no statics"))))
    }

    /// Reads a static, named as in `game.Player.count`.
    ///
    /// # Errors
    /// As for [`Object::get`].
    pub fn get_static<T: FromHaxe>(&self, name: &str) -> Result<T> {
        let (class, field) = super::lookup::split(name)?;
        self.class_object(class)?.get(self, field)
    }

    /// Writes a static.
    ///
    /// # Errors
    /// As for [`Object::set`].
    pub fn set_static(&self, name: &str, value: impl ToHaxe) -> Result<()> {
        let (class, field) = super::lookup::split(name)?;
        self.class_object(class)?.set(self, field, value)
    }

    /// An anonymous structure with no fields yet, which [`Object::set`] adds.
    ///
    /// # Errors
    /// If the heap is full.
    pub fn new_structure(&self) -> Result<Object> {
        self.enter(|| Ok(self.hold(self.check(DynObj::new())?.as_dyn())))
    }

    /// Makes a value on the Haxe side, so that it can be passed many times, and seen again after Haxe has changed it.
    ///
    /// # Errors
    /// [`ErrorKind::Type`] for null, or [`ErrorKind::NotFound`] if the module lacks the class for the value.
    pub fn new_object(&self, value: impl ToHaxe) -> Result<Object> {
        self.enter(|| Object::lift(self, value.lower(self, HaxeType(Type::DYN))?, HaxeType(Type::DYN)))
    }

    /// A way to stop this instance's calls from another thread.
    pub fn interrupt_handle(&self) -> InterruptHandle {
        InterruptHandle(self.control.clone())
    }

    /// Has the host's calls fail with [`ErrorKind::DeadlinePassed`] from this time on, until it is set again. That
    /// includes those under way. No Haxe handler can stop it.
    ///
    /// # Errors
    /// If the system cannot start the thread that keeps the time.
    pub fn set_deadline(&self, deadline: Option<Instant>) -> Result<()> {
        Ok(self.control.set_deadline(deadline)?)
    }

    /// Compiles every function now, on all cores, as for a loading screen. `progress` is told on this thread how many
    /// functions are done, and how many there are.
    ///
    /// Functions that have not run yet are compiled without a profile, so their indirect calls are not inlined.
    ///
    /// # Errors
    /// If the system cannot start a thread.
    pub fn compile_all(&self, mut progress: impl FnMut(usize, usize)) -> Result<()> {
        Ok(self.service.compile_all(&self.program().linked(), &mut progress)?)
    }
}

impl std::fmt::Debug for Context {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Context").finish_non_exhaustive()
    }
}
