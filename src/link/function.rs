//! What stands behind a bytecode function's callee: its current body, and the code compiled for it.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::Mutex;

use super::{Body, Code, Forward, Linked, Origin, Retired, Version};
use crate::bytecode::VerifyError;
use crate::runtime::{self, Abort, Callable, Callee, OwnedCallee, Result, Type, Word};

pub(crate) struct Function {
    callee: Callee,
    /// The state's version, to be read without the lock.
    current: AtomicPtr<Version>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Absent once nothing can call the function.
    home: Option<(Arc<Linked>, Origin)>,
    /// Absent until it is verified.
    version: Option<Arc<Version>>,
    code: Option<Arc<dyn Code>>,
    forward: Option<Forward>,
}

/// Why a function has no body to run.
#[derive(Clone, Debug, thiserror::Error)]
pub(crate) enum NoBody {
    #[error(transparent)]
    Invalid(#[from] VerifyError),
    #[error("a function was called after it had been unloaded")]
    Unloaded,
}

impl Function {
    pub(super) fn callee(ty: Type, home: Option<(Arc<Linked>, Origin)>) -> OwnedCallee {
        let state = Mutex::new(State { home, ..State::default() });
        OwnedCallee::with(ty, |callee| Arc::new(Function { callee, current: AtomicPtr::default(), state }))
    }

    /// The function behind a callee, unless that is a native or a wrapper.
    #[inline]
    pub(crate) fn of(callee: Callee) -> Option<&'static Function> {
        callee.implementation()
    }

    /// The current version, which is verified on first use.
    pub(crate) fn version(&self) -> Result<Arc<Version>, NoBody> {
        let mut state = self.state.lock();
        if let Some(version) = &state.version {
            return Ok(version.clone());
        }
        let (linked, origin) = state.home.clone().ok_or(NoBody::Unloaded)?;
        let version = Version::new(linked, origin, self.callee)?;
        self.current.store(Arc::as_ptr(&version).cast_mut(), Release);
        Ok(state.version.insert(version).clone())
    }

    pub(crate) fn body(&self) -> Result<Body, NoBody> {
        Ok(self.version()?.body())
    }

    /// The module that has the current body, and where.
    pub(crate) fn home(&self) -> Option<(Arc<Linked>, Origin)> {
        self.state.lock().home.clone()
    }

    pub(crate) fn name(&self) -> String {
        let name = |(linked, origin): (Arc<Linked>, Origin)| {
            linked.module().function_name(origin.function(linked.module()).id)
        };
        self.home().map(name).unwrap_or_default()
    }

    /// Whether the current body has been called, or compiled ahead of its first call.
    pub(crate) fn has_run(&self) -> bool {
        self.state.lock().version.is_some()
    }

    /// The number of opcodes, without verifying them.
    pub(crate) fn size(&self) -> usize {
        self.state.lock().home.as_ref().map_or(0, |(linked, origin)| origin.function(linked.module()).ops.len())
    }

    #[inline]
    pub(crate) fn is_current(&self, version: &Version) -> bool {
        ptr::eq(self.current.load(Acquire), version)
    }

    /// Sends calls to `code`, unless the version that it was compiled from is outdated.
    ///
    /// # Safety
    /// `code` must be compiled for the callee's type.
    pub(crate) unsafe fn install(&self, version: &Version, code: Arc<dyn Code>) {
        let state = self.state.lock();
        if self.is_current(version) {
            // SAFETY: the caller's promise.
            unsafe { self.set_code(state, Some(code)) };
        }
    }

    /// The code that calls go to.
    pub(crate) fn code(&self) -> Option<Arc<dyn Code>> {
        self.state.lock().code.clone()
    }

    /// Sends calls back to the executor.
    pub(crate) fn discard_code(&self) {
        let state = self.state.lock();
        state.version.iter().for_each(|version| version.heat.withdraw_request());
        // SAFETY: there is no code.
        unsafe { self.set_code(state, None) }
    }

    /// # Safety
    /// As for [`Self::install`].
    unsafe fn set_code(&self, mut state: parking_lot::MutexGuard<'_, State>, code: Option<Arc<dyn Code>>) {
        // SAFETY: the state keeps the code mapped while it is set, and the executor while it still runs.
        unsafe { self.callee.set_compiled(code.as_ref().map(|code| code.addresses().start)) };
        let old = std::mem::replace(&mut state.code, code);
        if let Some((old, (linked, _))) = old.and_then(|old| Some((old, state.home.clone()?))) {
            drop(state);
            linked.linker.executor.retire(linked.realm(), Retired::Code(old));
        }
    }

    /// Gives the function another body. Frames that run the old one go on.
    pub(crate) fn replace(&self, linked: Arc<Linked>, origin: Origin) {
        self.supersede(Some((linked, origin)), None);
    }

    /// Leaves the function with no body. Frames that run the old one go on.
    pub(crate) fn forward(&self, to: Forward) {
        self.supersede(None, Some(to));
    }

    fn supersede(&self, home: Option<(Arc<Linked>, Origin)>, forward: Option<Forward>) {
        let mut state = self.state.lock();
        self.current.store(ptr::null_mut(), Release);
        // SAFETY: there is no code.
        unsafe { self.callee.set_compiled(None) };
        let old = std::mem::replace(&mut *state, State { home, forward, version: None, code: None });
        drop(state);
        if let Some(version) = &old.version {
            let body = version.body();
            body.linked.linker.archive(&body);
            version.outdate();
        }
        if let Some((linked, _)) = old.home {
            let retired = old.code.map(Retired::Code).into_iter().chain(old.version.map(Retired::Version));
            retired.for_each(|retired| linked.linker.executor.retire(linked.realm(), retired));
        }
    }

    /// Has `interpret` run a call of the current version.
    ///
    /// # Safety
    /// It must not poll until it has made a frame for that version, or holds it.
    #[inline(always)]
    pub(crate) unsafe fn run(
        &self,
        args: &[Word],
        interpret: impl FnOnce(&Version, &[Word]) -> Result<Word>,
    ) -> Result<Word> {
        // SAFETY: a version that stops being current is retired, and so freed only while every thread is at a poll
        // and no frame runs it.
        match unsafe { self.current.load(Acquire).as_ref() } {
            Some(version) => interpret(version, args),
            None => self.run_unverified(args),
        }
    }

    #[cold]
    fn run_unverified(&self, args: &[Word]) -> Result<Word> {
        let reason = match self.version() {
            Ok(version) => return version.executor.run(&version, args),
            Err(reason) => reason,
        };
        let forward = self.state.lock().forward;
        match forward {
            Some(forward) => forward.call(self.callee, args),
            None => Err(runtime::abort(Abort::Invalid(reason.to_string()))),
        }
    }

    /// Moves the function to a module in which it means just what it did. It keeps its profile and its code.
    pub(super) fn relink(&self, linked: Arc<Linked>, origin: Origin) {
        let mut state = self.state.lock();
        state.version.iter().for_each(|version| version.relink(linked.clone(), origin.clone()));
        state.home = Some((linked, origin));
    }

    /// Lets go of the body, the code and the module. No frame may run the code.
    pub(crate) fn clear(&self) {
        let mut state = self.state.lock();
        self.current.store(ptr::null_mut(), Release);
        // SAFETY: there is no code.
        unsafe { self.callee.set_compiled(None) };
        let old = std::mem::take(&mut *state);
        drop(state);
        old.version.inspect(|version| version.outdate());
    }
}

impl Callable for Function {
    fn function_name(&self) -> Option<String> {
        Some(self.name())
    }

    fn call(&self, args: &[Word]) -> Result<Word> {
        runtime::check_stack()?;
        // SAFETY: the executor makes the frame before it polls.
        unsafe { self.run(args, |version, args| version.executor.run(version, args)) }
    }
}
