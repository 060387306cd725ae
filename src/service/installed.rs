//! The code that is in use, and the code that frames may still be running.

use std::ops::ControlFlow;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use super::pipeline::Job;
use crate::gc;
use crate::link::{Change, Code, Function, Version};
use crate::opt::Unit;
use crate::runtime::{Adapter, Callee, Realm, Thread, Walked};

/// Tells live realms apart.
pub(super) fn identity(realm: &Realm) -> usize {
    std::ptr::from_ref(realm) as usize
}

fn function<'a>(callee: Callee) -> &'a Function {
    Function::of(callee).expect("only functions are compiled")
}

#[derive(Default)]
pub(super) struct Installed {
    state: Mutex<State>,
    /// Apart from the rest, since installing code retires what it replaces.
    retired: Mutex<Vec<(usize, Arc<dyn Code>)>>,
}

#[derive(Default)]
struct State {
    /// Counts reloads.
    epoch: u64,
    by_realm: FxHashMap<usize, InRealm>,
}

#[derive(Default)]
struct InRealm {
    /// These two hold whatever has had code, so that a reload need not look at the rest.
    functions: FxHashSet<Callee>,
    inlined_in: FxHashMap<Callee, FxHashSet<Callee>>,
    with_loops: Vec<Weak<Version>>,
    adapters: FxHashMap<Callee, Arc<dyn Code>>,
}

impl Installed {
    pub(super) fn epoch(&self) -> u64 {
        self.state.lock().epoch
    }

    /// Sends calls, or a loop's frames, to the code. It is dropped if a reload has come since `epoch`.
    pub(super) fn add(&self, Job { body, unit }: &Job, code: Arc<dyn Code>, epoch: u64) {
        let mut state = self.state.lock();
        if state.epoch != epoch {
            return body.version.requested.store(false, Relaxed);
        }
        let realm = identity(body.linked.realm());
        match *unit {
            Unit::Loop(header) => {
                body.version.install_loop(header, code);
                let versions = &mut state.by_realm.entry(realm).or_default().with_loops;
                versions.retain(|version| version.strong_count() > 0);
                versions.push(Arc::downgrade(&body.version));
            }
            Unit::Function => {
                let in_realm = state.by_realm.entry(realm).or_default();
                if body.linked.is_reloadable() {
                    in_realm.functions.insert(body.callee);
                    for (inlined, _) in code.inlined() {
                        in_realm.inlined_in.entry(*inlined).or_default().insert(body.callee);
                    }
                }
                // SAFETY: the code was compiled from this body.
                unsafe { function(body.callee).install(&body.version, code) }
            }
            Unit::Adapter(adapter) => {
                // SAFETY: the code was compiled for this adapter, and is kept here until it is retired.
                unsafe { adapter.set_compiled(Some(code.addresses().start)) };
                let old = state.by_realm.entry(realm).or_default().adapters.insert(adapter, code);
                old.into_iter().for_each(|old| self.retire(body.linked.realm(), old));
            }
        }
    }

    pub(super) fn retire(&self, realm: &Realm, code: Arc<dyn Code>) {
        self.retired.lock().push((identity(realm), code));
    }

    /// Sends back to the interpreter what a reload has outdated, and frees the old code that no frame runs.
    pub(super) fn discard_outdated(&self, realm: &Realm, change: Change<'_>) {
        let is_outdated = |code: &dyn Code| change == Change::Classes || code.is_outdated();
        let mut state = self.state.lock();
        state.epoch += 1;
        if let Some(code) = state.by_realm.get_mut(&identity(realm)) {
            let suspects: Vec<_> = match change {
                Change::Functions(changed) => {
                    changed.iter().filter_map(|callee| code.inlined_in.remove(callee)).flatten().collect()
                }
                Change::Classes => code.functions.drain().collect(),
            };
            for function in suspects.into_iter().map(function) {
                if function.code().is_some_and(|code| is_outdated(&*code)) {
                    function.discard_code();
                }
            }
            for (callee, old) in code.adapters.extract_if(|_, code| is_outdated(&**code)) {
                // SAFETY: there is no code.
                unsafe { callee.set_compiled(None) };
                callee.implementation::<Adapter>().inspect(|adapter| adapter.calls.store(0, Relaxed));
                self.retire(realm, old);
            }
            code.with_loops.iter().filter_map(Weak::upgrade).for_each(|version| version.discard_loops(is_outdated));
        }
        drop(state);
        self.sweep();
    }

    fn sweep(&self) {
        if self.retired.lock().is_empty() {
            return;
        }
        gc::stop_the_world(|_| {
            let mut running = Vec::new();
            for thread in Thread::all() {
                thread.walk(|frame| {
                    if let Walked::Compiled(site) = frame {
                        running.push(site.return_address);
                    }
                    ControlFlow::Continue(())
                });
            }
            running.sort_unstable();
            self.retired.lock().retain(|(_, code)| {
                let range = code.addresses();
                running
                    .get(running.partition_point(|&address| address <= range.start))
                    .is_some_and(|&address| address <= range.end)
            });
        });
    }

    pub(super) fn release(&self, realm: &Realm) {
        let mut state = self.state.lock();
        // Whatever is being compiled for it must not bring it back.
        state.epoch += 1;
        state.by_realm.remove(&identity(realm));
        self.retired.lock().retain(|&(owner, _)| owner != identity(realm));
    }
}
