//! Events, and what a host can give an instance or keep from it.

use std::io::Read;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use hlift::{Bytes, Capability, Config, Engine, ErrorKind, Instance, Mode, Module, Profiler};

use super::world::{Build, both, builder, call, message, module, start};
use crate::{Result, root};

tests![
    events_run_when_the_host_says,
    the_next_event_is_announced,
    what_is_denied_throws,
    native_libraries_can_be_denied,
    memory_is_limited_for_each_instance,
    garbage_does_not_count_against_the_limit,
    what_the_host_holds_does,
    standard_error_has_a_sink,
    a_host_precompiles_for_itself,
    a_host_profiles_its_scripts,
    an_interrupt_can_end_the_programs_threads,
    so_can_a_deadline,
];

fn events_run_when_the_host_says(engine: &Engine) -> Result {
    for game in both(engine)? {
        assert_eq!(game.run_events()?, None);
        call::<_, ()>(&game, "schedule", ())?;
        assert_eq!(message(game.run_events()), "first");
        while let Some(wait) = game.run_events()? {
            std::thread::sleep(wait);
        }
        let mut log: Vec<String> = game.get_static("World.log")?;
        log.sort();
        assert_eq!(log, ["frame", "second", "soon"]);
    }
    Ok(())
}

fn the_next_event_is_announced(engine: &Engine) -> Result {
    let game = start(engine)?;
    call::<_, ()>(&game, "scheduleLate", ())?;
    assert!(game.run_events()?.is_some_and(|wait| (500..=1000).contains(&wait.as_secs())));
    Ok(())
}

fn what_is_denied_throws(engine: &Engine) -> Result {
    let all = [("files", Capability::Files), ("processes", Capability::Processes), ("sockets", Capability::Sockets)];
    for (_, denied) in all {
        let game = builder(engine).deny(denied).build(&module(Build::First)?)?;
        for (what, capability) in all {
            let outcome: String = call(&game, "attempt", (what,))?;
            assert_eq!(
                outcome.ends_with(&format!("the host does not allow {what}")),
                capability == denied,
                "{outcome}"
            );
        }
    }
    Ok(())
}

fn native_libraries_can_be_denied(engine: &Engine) -> Result {
    let refusal = Instance::builder(engine).deny(Capability::NativeLibraries).build(&module(Build::First)?);
    assert!(message(refusal).ends_with("engine.hdll: the host allows none"));
    Ok(builder(engine).deny(Capability::NativeLibraries).build(&module(Build::First)?).map(drop)?)
}

fn limited(engine: &Engine) -> Result<Instance> {
    Ok(builder(engine).memory_limit(4 << 20).build(&module(Build::First)?)?)
}

fn memory_is_limited_for_each_instance(engine: &Engine) -> Result {
    let (game, other) = (limited(engine)?, start(engine)?);
    assert_eq!(call::<_, String>(&other, "hoard", (12,))?, "");
    assert_eq!(call::<_, String>(&game, "hoard", (2,))?, "");
    assert_eq!(call::<_, String>(&game, "hoard", (6,))?, "Out of memory");
    Ok(())
}

fn garbage_does_not_count_against_the_limit(engine: &Engine) -> Result {
    let game = limited(engine)?;
    assert_eq!(call::<_, i32>(&game, "churn", (20_000,))?, 20_000);
    Ok(())
}

fn what_the_host_holds_does(engine: &Engine) -> Result {
    let game = limited(engine)?;
    let blocks: hlift::Result<Vec<_>> = (0..6).map(|_| game.new_object(Bytes(vec![0; 1 << 20]))).collect();
    assert_eq!(message(blocks), "Out of memory");
    Ok(())
}

fn a_host_profiles_its_scripts(engine: &Engine) -> Result {
    let game = start(engine)?;
    // On a busy machine the sampler may miss a call.
    for _ in 0..500 {
        let profiler = Profiler::start(1000.try_into()?)?;
        call::<_, i32>(&game, "churn", (20_000,))?;
        if let Some(profile) = profiler.finish().filter(|profile| profile.speedscope().contains("World.churn")) {
            assert!(profile.summary().starts_with("  self  total"), "{}", profile.summary());
            return Ok(serde_json::from_str::<serde_json::Value>(profile.speedscope()).map(drop)?);
        }
    }
    Err("no sample found the function".into())
}

fn a_host_precompiles_for_itself(_: &Engine) -> Result {
    let folder = tempfile::tempdir()?;
    std::fs::copy(root().join("../docs/examples/counter/counter.hl"), folder.path().join("counter.hl"))?;
    let module = Module::from_file(folder.path().join("counter.hl"))?;
    let builder = |engine: &Engine| Instance::builder(engine).native("host", "log", |_, (_,): (String,)| Ok(()));
    builder(&Engine::default()).precompile(&module, |_, _| ())?;
    let engine = Engine::new(Config::new().mode(Mode::Jit));
    let game = builder(&engine).build(&module)?;
    assert_eq!(game.function::<(i32,), i32>("Counter.add")?.call(&game, (2,))?, 2);
    assert!(engine.stats().precompiled_hits > 0);
    Ok(())
}

fn standard_error_has_a_sink(engine: &Engine) -> Result {
    let ((mut reader, writer), mut text) = (std::io::pipe()?, [0; 4]);
    let game = builder(engine).error_output(writer).build(&module(Build::First)?)?;
    call::<_, ()>(&game, "complain", ())?;
    reader.read_exact(&mut text)?;
    assert_eq!(&text, b"oops");
    Ok(())
}

/// Why a spinning thread ends, after `stop`.
fn end_of_thread(engine: &Engine, stop: impl FnOnce(&Instance) -> hlift::Result<()>) -> Result<ErrorKind> {
    let (sender, failures) = mpsc::channel();
    let game = builder(engine).stop_threads(true).on_thread_error(move |error| _ = sender.send(error.kind()));
    let game = game.build(&module(Build::First)?)?;
    call::<_, ()>(&game, "spin", ())?;
    stop(&game)?;
    Ok(failures.recv_timeout(Duration::from_secs(60))?)
}

fn an_interrupt_can_end_the_programs_threads(engine: &Engine) -> Result {
    let interrupt = |game: &Instance| {
        while game.get_static::<i32>("World.spins")? == 0 {
            std::thread::yield_now();
        }
        game.interrupt_handle().interrupt();
        Ok(())
    };
    assert_eq!(end_of_thread(engine, interrupt)?, ErrorKind::Interrupted);
    Ok(())
}

fn so_can_a_deadline(engine: &Engine) -> Result {
    assert_eq!(end_of_thread(engine, |game| game.set_deadline(Some(Instant::now())))?, ErrorKind::DeadlinePassed);
    Ok(())
}
