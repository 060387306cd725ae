//! Tests of the collector as a whole. There is one heap per process, so each runs in a process of its own.

mod graph;
mod hosting;
mod threads;

use std::hint::black_box;
use std::process::{Command, Output};

use super::*;

const CHILD_VARIABLE: &str = "HLIFT_GC_TEST_CHILD";
const CHECKED: &[(&str, &str)] = &[("HLIFT_GC_CHECK", "1")];

/// Runs the calling test again in a new process, where `test` runs attached. Returns what happened to the parent.
fn spawn<F: FnOnce()>(variables: &[(&str, &str)], test: F) -> Option<Output> {
    if std::env::var_os(CHILD_VARIABLE).is_some() {
        attached(test);
        return None;
    }
    let path = std::any::type_name::<F>();
    let name = path.trim_start_matches("hlift::").trim_end_matches("::{{closure}}");
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", name, "--nocapture"]).env(CHILD_VARIABLE, "1");
    command.env_remove("HLIFT_GC_STRESS").env_remove("HLIFT_GC_CHECK").envs(variables.iter().copied());
    Some(command.output().unwrap())
}

fn isolated(variables: &[(&str, &str)], test: impl FnOnce()) {
    if let Some(output) = spawn(variables, test) {
        let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success() && stdout.contains("1 passed"), "{}\n{stdout}{stderr}", output.status);
    }
}

/// A heap object seen as words, with no bounds.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Words(u64);

impl Words {
    fn new(words: usize, kind: Kind) -> Self {
        Self(alloc(words * WORD, kind).unwrap().as_ptr() as u64)
    }

    /// An object that holds only `value`.
    fn boxed(value: u64) -> Self {
        let object = Self::new(2, Kind::Data);
        object.set_without_barrier(0, value);
        object
    }

    fn slot(self, index: usize) -> *mut u64 {
        (self.0 as *mut u64).wrapping_add(index)
    }

    fn get(self, index: usize) -> u64 {
        // SAFETY: tests stay within their objects.
        unsafe { self.slot(index).read_volatile() }
    }

    fn set(self, index: usize, word: u64) {
        // SAFETY: tests stay within their objects.
        unsafe { write(self.slot(index), word) }
    }

    fn set_without_barrier(self, index: usize, word: u64) {
        // SAFETY: tests stay within their objects.
        unsafe { self.slot(index).write_volatile(word) }
    }
}

/// Runs `body` and wipes the stack that it used, so that no stale pointer keeps its objects alive.
#[inline(never)]
fn without_leftovers(mut body: impl FnMut()) {
    #[inline(never)]
    fn wipe() {
        black_box(&mut [0u8; 32 * KB]);
    }
    black_box(&mut body as &mut dyn FnMut())();
    wipe();
}

/// Makes garbage until `count` more young collections have happened, overwriting whatever the earlier ones freed.
fn churn(count: u64) {
    let goal = stats().young_collections + count;
    while stats().young_collections < goal {
        for _ in 0..1000 {
            Words::boxed(u64::MAX);
        }
    }
}

#[test]
fn objects_are_zeroed_and_know_their_size() {
    isolated(&[], || {
        for round in 0..40 {
            for size in [0, 1, 16, 17, 129, 4000, 16 * KB, 16 * KB + 1, 100 * KB + 3, MB + round] {
                for kind in [Kind::Scanned, Kind::Data, Kind::Foreign] {
                    let object = alloc(size, kind).unwrap().as_ptr();
                    let usable = size_of(object).unwrap();
                    // SAFETY: the object is that large.
                    let bytes = unsafe { std::slice::from_raw_parts_mut(object, usable) };
                    assert!(usable >= size && bytes.iter().all(|&byte| byte == 0), "{size} bytes of {kind:?}");
                    assert!(!is_heap_pointer(object.wrapping_add(WORD)));
                    bytes.fill(0xFF);
                }
            }
        }
        assert!(stats().young_collections > 10);
        assert!(!is_heap_pointer(&0u8));
    });
}

#[test]
fn each_kind_of_root_keeps_its_object() {
    isolated(CHECKED, || {
        let mut outside = Box::new([0u64; 3]);
        let [range, single, extra] = outside.each_mut().map(std::ptr::from_mut);
        let root = Root::new(0);
        // SAFETY: the box outlives every collection.
        let _range = unsafe {
            add_root(single);
            Mutator::running().set_extra_roots(extra.cast(), WORD);
            RootRange::new(range.cast(), WORD)
        };
        without_leftovers(|| {
            root.set(Words::boxed(7).0);
            [range, single, extra]
                .into_iter()
                .zip(1..)
                .for_each(|(slot, value)| Words(slot as u64).set(0, Words::boxed(value).0));
        });
        churn(2);
        collect();
        churn(2);
        assert_eq!(outside.map(|object| Words(object).get(0)), [1, 2, 3]);
        assert_eq!(Words(root.get()).get(0), 7);
        remove_root(single);
        // SAFETY: the range is empty.
        unsafe { Mutator::running().set_extra_roots(std::ptr::null(), 0) };
    });
}

#[test]
fn an_interior_pointer_keeps_its_object() {
    isolated(CHECKED, || {
        for words in [3, 500, 100_000] {
            let last = Root::new(0);
            without_leftovers(|| {
                let object = Words::new(words, Kind::Scanned);
                object.set(0, Words::boxed(42).0);
                last.set(object.slot(words - 1) as u64 + 7);
            });
            collect();
            churn(2);
            assert_eq!(Words(Words(last.get() + 1 - (words * WORD) as u64).get(0)).get(0), 42);
        }
    });
}

#[test]
fn work_in_progress_dies_young_although_it_has_survived_once() {
    isolated(CHECKED, || {
        let root = Root::new(0);
        without_leftovers(|| root.set(Words::new(MB / WORD, Kind::Scanned).0));
        collect_young();
        assert!(stats().used_bytes >= MB);
        root.set(0);
        without_leftovers(collect_young);
        assert!(stats().used_bytes < MB && stats().old_collections == 0, "{:?}", stats());
    });
}

#[test]
fn what_survives_twice_keeps_the_young_objects_that_it_points_to() {
    isolated(CHECKED, || {
        let (parent, child) = (Root::new(0), Root::new(0));
        without_leftovers(|| parent.set(Words::new(2, Kind::Scanned).0));
        churn(1);
        without_leftovers(|| {
            child.set(Words::boxed(5).0);
            Words(parent.get()).set(0, child.get());
        });
        churn(1);
        child.set(0);
        without_leftovers(|| churn(3));
        assert_eq!(Words(Words(parent.get()).get(0)).get(0), 5);
    });
}

#[test]
fn compiled_code_can_allocate_from_the_advertised_run() {
    isolated(&[], || {
        let run = inline_run(20, Kind::Scanned).unwrap();
        let cursor = Words(std::ptr::from_ref(Mutator::running()) as u64 + run.offset_in_mutator as u64);
        let first = Words::new(3, Kind::Scanned);
        assert_eq!((run.rounded_size, cursor.get(0)), (24, first.0 + 24));
        assert!(cursor.get(1) >= first.0 + 48);
        assert_eq!(inline_run(16, Kind::Finalized), None);
    });
}

#[test]
fn stress_mode_counts_every_allocation_and_leaves_no_run_to_inline() {
    isolated(&[("HLIFT_GC_STRESS", "10")], || {
        let cursor = inline_run(16, Kind::Data).unwrap().offset_in_mutator as u64;
        let cursor = Words(std::ptr::from_ref(Mutator::running()) as u64 + cursor);
        for _ in 0..1000 {
            Words::boxed(1);
            assert_eq!(cursor.get(0), cursor.get(1));
        }
        assert_eq!(stats().young_collections, 100);
    });
}

#[test]
fn a_variable_that_is_not_a_number_is_reported() {
    isolated(&[("HLIFT_GC_STRESS", "often")], || {
        let error = check_environment().unwrap_err();
        assert_eq!(error.to_string(), "HLIFT_GC_STRESS must be a whole number, not \"often\"");
    });
}

#[test]
fn checking_mode_finds_a_store_that_skipped_the_barrier() {
    let output = spawn(CHECKED, || {
        let old = Words::new(4, Kind::Scanned);
        collect();
        without_leftovers(|| old.set_without_barrier(2, Words::new(9, Kind::Data).0));
        churn(1);
        black_box(old);
    });
    if let Some(output) = output {
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert!(
            !output.status.success() && stderr.contains("check failed: offset 16 of the 32-byte object"),
            "{stderr}"
        );
    }
}
