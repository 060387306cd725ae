//! Collections while other threads are in each of their states.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

use super::graph::{Graph, Stores};
use super::*;

/// Collects while another thread holds an object on its stack and is inside `wait`, which calls its argument in a loop.
fn collect_while(wait: impl FnOnce(&Mutator, &dyn Fn() -> bool) + Send) {
    let (waiting, done) = (AtomicBool::new(false), AtomicBool::new(false));
    let hold = || {
        let object = Words::boxed(77);
        wait(Mutator::running(), &|| {
            waiting.store(true, SeqCst);
            done.load(SeqCst)
        });
        object.get(0)
    };
    thread::scope(|scope| {
        let other = scope.spawn(|| attached(hold));
        while !waiting.load(SeqCst) {
            blocking(thread::yield_now);
        }
        churn(3);
        collect();
        churn(3);
        done.store(true, SeqCst);
        assert_eq!(blocking(|| other.join()).unwrap(), 77);
    });
}

#[test]
fn a_polling_thread_is_stopped() {
    isolated(&[], || {
        collect_while(|mutator, done| {
            while !done() {
                if mutator.stack_limit() == usize::MAX {
                    mutator.poll();
                }
            }
        });
    });
}

#[test]
fn a_blocked_thread_is_scanned_and_may_call_back() {
    isolated(&[], || {
        collect_while(|mutator, done| {
            blocking(|| {
                while !done() {
                    let blocked = mutator.enter();
                    Words::boxed(0);
                    mutator.leave(blocked);
                }
            });
        });
    });
}

#[test]
fn foreign_code_is_suspended_even_inside_malloc() {
    isolated(CHECKED, || {
        collect_while(|mutator, done| {
            let inner = Root::new(Words::boxed(78).0);
            mutator.enter_foreign();
            let only_here = Words(black_box(inner.get()));
            inner.set(0);
            while !done() {
                black_box(Vec::<u8>::with_capacity(50_000));
            }
            mutator.leave_foreign();
            assert_eq!(only_here.get(0), 78);
        });
    });
}

#[test]
fn foreign_code_may_say_that_it_blocks() {
    isolated(&[], || {
        collect_while(|mutator, done| {
            mutator.enter_foreign();
            mutator.begin_blocking();
            while !done() {
                thread::yield_now();
            }
            assert!(mutator.end_blocking() && !mutator.end_blocking());
            mutator.leave_foreign();
        });
    });
}

#[test]
fn threads_collect_for_each_other_while_they_come_and_go() {
    isolated(&[("HLIFT_GC_CHECK", "1"), ("HLIFT_GC_STRESS", "50")], || {
        let work = |seed| {
            let mut graph = Graph::new(seed, Stores::WithBarrier);
            for _ in 0..3000 {
                graph.change();
                let mutator = Mutator::running();
                mutator.enter_foreign();
                mutator.leave_foreign();
            }
            graph.verify()
        };
        let threads = [0, 10, 20]
            .map(|first| thread::spawn(move || (first..first + 4).map(|seed| attached(|| work(seed))).min().unwrap()));
        for thread in threads {
            assert!(blocking(|| thread.join()).unwrap() > 100);
        }
    });
}

#[test]
fn nothing_runs_during_a_stop() {
    isolated(&[], || {
        let (steps, done) = (AtomicUsize::new(0), AtomicBool::new(false));
        let step = || {
            while !done.load(SeqCst) {
                steps.fetch_add(1, SeqCst);
                Mutator::running().poll();
            }
        };
        thread::scope(|scope| {
            let other = scope.spawn(|| attached(step));
            for goal in 1..20 {
                while steps.load(SeqCst) < goal * 1000 {
                    thread::yield_now();
                }
                stop_the_world(|mutators| {
                    let before = steps.load(SeqCst);
                    churn(1);
                    assert_eq!((mutators.len(), steps.load(SeqCst)), (2, before));
                });
            }
            done.store(true, SeqCst);
            blocking(|| other.join()).unwrap();
        });
    });
}

#[test]
fn a_poll_returns_the_requests_and_restores_the_limit() {
    attached(|| {
        let mutator = Mutator::running();
        mutator.request(1);
        mutator.set_stack_limit(0x1000);
        mutator.request(4);
        assert_eq!(mutator.stack_limit(), usize::MAX);
        assert_eq!((mutator.poll(), mutator.poll()), (5, 0));
        assert_eq!(mutator.real_stack_limit(), 0x1000);
    });
}
