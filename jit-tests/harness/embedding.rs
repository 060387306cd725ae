//! The Rust API in each mode, and the C API with each kind of library, on `embedding/Script.hx`.

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, LazyLock, Mutex, mpsc};
use std::time::{Duration, Instant};

use hlift::{Bytes, Closure, Config, Engine, Error, ErrorKind, Instance, InstanceBuilder, Mode, Module, Object, Value};
use libtest2_mimic::Trial;

use crate::case::HAXE;
use crate::process::Folder;
use crate::{Result, haxe, root, trial};

static VERSIONS: LazyLock<Result<Vec<PathBuf>>> = LazyLock::new(|| {
    let (haxe, folder) = (HAXE.as_ref().map_err(ToString::to_string)?, root().join("embedding"));
    let compile = |version| {
        haxe.compile(&folder, "Script", &[haxe::TARGET, ["-D", version]].concat(), &[folder.join("Script.hx")])
    };
    ["v1", "v2", "v3"].into_iter().map(compile).collect()
});

pub fn trials() -> Vec<Trial> {
    macro_rules! named {
        ($($test:ident),*) => { [$((stringify!($test), $test as fn(&Engine) -> Result)),*] };
    }
    let tests =
        named![values, objects, closures, host_functions, failures, panics, stopping, reloading, instances, threads];
    let mut trials = Vec::new();
    for (name, test) in tests {
        for (mode_name, mode) in [("interp", Mode::Interp), ("jit", Mode::Jit), ("tiered", Mode::Tiered)] {
            trials.push(trial(format!("embedding/{name}::{mode_name}"), move || {
                test(&Engine::new(Config::new().mode(mode)))
            }));
        }
    }
    trials.extend(["shared", "static"].map(|kind| trial(format!("embedding/c::{kind}"), move || c_host(kind))));
    trials
}

fn c_host(kind: &str) -> Result {
    Folder::with(&format!("embedding/c-{kind}"), |folder| {
        let libraries = std::env::current_exe()?.with_file_name("");
        let mut compiler = Command::new(std::env::var_os("CC").unwrap_or("cc".into()));
        compiler
            .args(["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-o", "host", "-I"])
            .arg(root().join("../src/capi"));
        compiler.arg(root().join("embedding/host.c"));
        match kind {
            "shared" => compiler.arg("-L").arg(&libraries).arg("-lhlift"),
            _ => compiler.arg(libraries.join("libhlift.a")).args(["-lm", "-ldl", "-lpthread"]),
        };
        folder.step(&mut compiler)?;
        let versions = VERSIONS.as_ref().map_err(ToString::to_string)?;
        folder.step(Command::new(folder.join("host")).env("LD_LIBRARY_PATH", &libraries).args(versions)).map(drop)
    })
}

fn module(version: usize) -> Result<Module> {
    Ok(Module::from_file(&VERSIONS.as_ref().map_err(ToString::to_string)?[version - 1])?)
}

fn builder(engine: &Engine) -> InstanceBuilder {
    Instance::builder(engine)
        .native("host", "twice", |_, (n,): (i32,)| Ok(n * 2))
        .native("host", "visit", |context, (action,): (Closure<(i32,), i32>,)| action.call(context, (5,)))
        .native("host", "greet", |_, (name,): (String,)| match name.as_str() {
            "" => Err(Error::new("no name")),
            "panic" => std::panic::resume_unwind(Box::new(42u8)),
            _ => Ok(format!("hello {name} ")),
        })
}

fn start(engine: &Engine) -> Result<Instance> {
    Ok(builder(engine).build(&module(1)?)?)
}

/// Calls a static function of `Script` once.
fn call<A: hlift::Arguments, R: hlift::FromHaxe>(game: &hlift::Context, name: &str, args: A) -> hlift::Result<R> {
    game.function(&format!("Script.{name}"))?.call(game, args)
}

fn kind<T: std::fmt::Debug>(outcome: hlift::Result<T>) -> ErrorKind {
    outcome.unwrap_err().kind()
}

fn values(engine: &Engine) -> Result {
    let game = start(engine)?;
    assert_eq!(call::<_, f64>(&game, "add", (2, 0.5))?, 2.5);
    assert_eq!(call::<_, f64>(&game, "many", (1, 2, 3, 4, 5, 6, 7, 0.5, 9))?, 118.5);
    assert_eq!(call::<_, String>(&game, "describe", (true, 1i64 << 40, 0.5f32))?, "true 1099511627776 0.5 null 3");
    assert_eq!(call::<_, String>(&game, "describe", (false, -1i64, 1f32, "a", 4))?, "false -1 1 a 4");
    assert_eq!(call::<_, String>(&game, "shout", ("é😀",))?, "É😀3");
    assert_eq!(call::<_, Option<String>>(&game, "shout", (None::<&str>,))?, None);
    assert_eq!(kind(call::<_, String>(&game, "shout", (None::<&str>,))), ErrorKind::Type);
    assert_eq!(call::<_, Bytes>(&game, "reversed", (Bytes(vec![1, 2, 3]),))?, Bytes(vec![3, 2, 1]));
    assert_eq!(call::<_, Vec<f64>>(&game, "halves", (&[1, 4][..],))?, [0.5, 2.0]);
    assert_eq!(call::<_, Vec<i32>>(&game, "widths", (vec![vec!["a", "bc"], vec![]],))?, [3, 0]);
    for value in [
        Value::Null,
        Value::Bool(true),
        Value::Int(-1),
        Value::Int64(1 << 40),
        Value::Float(0.5),
        Value::String("é".into()),
    ] {
        assert_eq!(call::<_, Value>(&game, "echo", vec![value.clone()])?, value);
    }
    assert_eq!(kind(call::<_, i32>(&game, "echo", ("text",))), ErrorKind::Type);
    assert_eq!(kind(game.function::<(), ()>("Script.absent")), ErrorKind::NotFound);
    let wrong = game.function::<(String, f64), f64>("Script.add").unwrap_err();
    assert_eq!(wrong.to_string(), "Script.add is (i32, f64) -> f64, which does not fit (String, f64) -> f64");
    Ok(())
}

fn objects(engine: &Engine) -> Result {
    let game = start(engine)?;
    let (player, boss) = (game.construct("Player", ("ann",))?, game.construct("Boss", ("ogre",))?);
    hlift::heap::collect();
    let hit = game.method::<(i32,), f64>("Player.hit")?;
    assert_eq!([hit.call(&game, &player, (10,))?, hit.call(&game, &boss, (10,))?], [90.0, 95.0]);
    player.set(&game, "label", "bea")?;
    assert_eq!((player.get::<i32>(&game, "health")?, player.to_text(&game)?), (90, "Player(bea)".into()));
    assert_eq!(call::<_, Vec<String>>(&game, "names", (vec![&player, &boss],))?, ["bea", "ogre"]);
    assert_eq!(call::<_, Object>(&game, "echo", (&boss,))?, boss);
    assert_eq!(kind(player.get::<i32>(&game, "absent")), ErrorKind::NotFound);
    assert_eq!(kind(player.set(&game, "health", "full")), ErrorKind::Type);
    assert_eq!(kind(game.construct("Player", (1,))), ErrorKind::Type);

    let structure = game.new_structure()?;
    structure.set(&game, "width", 3)?;
    structure.set(&game, "height", 0.5)?;
    assert_eq!(call::<_, f64>(&game, "area", (&structure,))?, 1.5);
    assert_eq!(kind(hit.call(&game, &structure, (1,))), ErrorKind::Type);

    game.set_static("Script.count", game.get_static::<i32>("Script.count")? + 1)?;
    assert_eq!(game.get_static::<i32>("Script.count")?, 11);
    Ok(())
}

fn closures(engine: &Engine) -> Result {
    let game = start(engine)?;
    let add_three: Closure<(i32,), i32> = call(&game, "adder", (3,))?;
    let format = game.closure(move |context, (n,): (i32,)| Ok(format!("<{}>", add_three.call(context, (n,))?)))?;
    hlift::heap::collect();
    assert_eq!(call::<_, String>(&game, "mapped", (vec![1, 2], format))?, "<4> <5>");
    Ok(())
}

fn host_functions(engine: &Engine) -> Result {
    #[derive(Clone, Default)]
    struct Shared(Arc<Mutex<Vec<u8>>>);
    impl std::io::Write for Shared {
        fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
            self.0.lock().unwrap().write(bytes)
        }

        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let printed = Shared::default();
    let game = builder(engine).args(["a", "b"]).output(printed.clone()).build(&module(1)?)?;
    assert!(!game.get_static::<bool>("Script.started")?);
    game.run_main()?;
    assert_eq!(*printed.0.lock().unwrap(), b"main with [a,b]\n");
    assert_eq!(call::<_, String>(&game, "viaHost", (4,))?, "hello 8 20");
    assert_eq!(call::<_, String>(&game, "catching", ("",))?, "caught no name");
    assert_eq!(call::<_, String>(&game, "failVia", ())?, "thrown");

    type Mixed = (i32, f64, bool, f32, String, i32, i32, i32, i32);
    let mixed = builder(engine)
        .native("host", "weigh", |_, all: Mixed| Ok(f64::from(all == (1, 0.5, true, 0.25, "abc".into(), 4, 5, 6, -7))))
        .native("host", "widen", |_, (a, b, c): (i32, f64, i32)| Ok(f64::from(a + c) + b))
        .build(&module(1)?)?;
    assert_eq!(call::<_, f64>(&mixed, "mixedArguments", ())?, 1201.5);

    assert_eq!(kind(Instance::new(engine, &module(1)?)), ErrorKind::Link);
    let wrong = builder(engine).native("host", "twice", |_, (n,): (bool,)| Ok(n)).build(&module(1)?).unwrap_err();
    assert_eq!(
        wrong.to_string(),
        "the module expects host@twice to be (i32) -> i32, but the host's is (bool,) -> bool"
    );
    Ok(())
}

fn failures(engine: &Engine) -> Result {
    let game = start(engine)?;
    let error = call::<_, i32>(&game, "fail", ("oops",)).unwrap_err();
    assert_eq!((error.kind(), error.to_string()), (ErrorKind::Exception, "oops".into()));
    assert_eq!((&*error.stack()[0].function, error.stack()[0].file.as_deref()), ("Script.fail", Some("Script.hx")));
    assert_eq!(kind(call::<_, i32>(&game, "recurse", (0,))), ErrorKind::StackOverflow);
    assert_eq!(kind(call::<_, ()>(&game, "quit", (3,))), ErrorKind::Exit(3));
    assert_eq!(call::<_, f64>(&game, "add", (1, 1.0))?, 2.0);
    Ok(())
}

fn panics(engine: &Engine) -> Result {
    let game = start(engine)?;
    let panic =
        std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| call::<_, String>(&game, "catching", ("panic",))));
    assert_eq!(panic.unwrap_err().downcast_ref(), Some(&42u8));
    assert_eq!(call::<_, String>(&game, "catching", ("you",))?, "hello you ");
    Ok(())
}

fn stopping(engine: &Engine) -> Result {
    // This one drops the error of its call back in.
    let visit = |context: &_, (action,): (Closure<(i32,), i32>,)| Ok(action.call(context, (5,)).unwrap_or(0));
    let game = builder(engine).native("host", "visit", visit).build(&module(1)?)?;
    for way in ["loop", "sleep", "lock", "host", "regex", "allocate"] {
        game.set_deadline(Some(Instant::now() + Duration::from_millis(20)))?;
        assert_eq!(kind(call::<_, ()>(&game, "stall", (way,))), ErrorKind::DeadlinePassed);
        assert_eq!(kind(call::<_, f64>(&game, "add", (1, 1.0))), ErrorKind::DeadlinePassed);
        game.set_deadline(None)?;

        let (handle, has_stopped) = (game.interrupt_handle(), AtomicBool::new(false));
        let outcome = std::thread::scope(|scope| {
            scope.spawn(|| {
                while !has_stopped.load(SeqCst) {
                    std::thread::sleep(Duration::from_millis(10));
                    handle.interrupt();
                }
            });
            let outcome = call::<_, ()>(&game, "stall", (way,));
            has_stopped.store(true, SeqCst);
            outcome
        });
        assert_eq!(kind(outcome), ErrorKind::Interrupted);
        assert_eq!(call::<_, f64>(&game, "add", (1, 1.0))?, 2.0);
    }
    Ok(())
}

fn reloading(engine: &Engine) -> Result {
    let game = start(engine)?;
    let (add, player) = (game.function::<(i32, f64), f64>("Script.add")?, game.construct("Player", ("ann",))?);
    let (removed, retyped) =
        (game.function::<(), i32>("Script.removed")?, game.function::<(i32,), i32>("Script.retyped")?);
    let refusal = game.reload(&module(3)?).unwrap_err();
    assert!(refusal.kind() == ErrorKind::ReloadRefused && refusal.to_string().starts_with("Vertex: "), "{refusal}");

    let edited = module(2)?;
    let [first, second] =
        std::thread::scope(|scope| scope.spawn(|| [(); 2].map(|()| game.prepare_reload(&edited))).join().unwrap());
    assert_eq!(add.call(&game, (1, 1.0))?, 2.0);
    let report = game.apply_reload(first?)?;
    assert_eq!(kind(game.apply_reload(second?)), ErrorKind::ReloadRefused);
    assert!(
        ["Script.add", "Script.retyped", "Player.hit"]
            .iter()
            .all(|name| report.changed.iter().any(|found| found == name)),
        "{report:?}"
    );
    assert!(!report.changed.iter().any(|name| name == "Script.shout"), "{report:?}");
    assert_eq!((report.added, report.removed), (vec!["Player.__reloaded".into()], vec!["Script.removed".into()]));
    assert_eq!(
        (report.reshaped, report.initialised),
        (["Boss", "Player", "Script"].map(String::from).into(), vec!["Script.fresh".into()])
    );
    let problems = [
        "Player.key: 1 value was reset, since i32 does not convert to String",
        "the initialiser of Script.broken failed: no value",
    ];
    assert_eq!(report.problems, problems);

    assert_eq!(add.call(&game, (1, 1.0))?, 102.0);
    assert_eq!((player.get::<f64>(&game, "health")?, player.get::<i32>(&game, "shield")?), (100.0, 50));
    assert_eq!(
        [kind(removed.call(&game, ())), kind(retyped.call(&game, (1,)))],
        [ErrorKind::NotFound, ErrorKind::Type]
    );
    assert!(!game.reload(&edited)?.has_changes());
    game.reload(&module(1)?)?;
    assert_eq!([removed.call(&game, ())?, retyped.call(&game, (1,))?], [1, 1]);

    let fixed = builder(engine).reloadable(false).build(&module(1)?)?;
    assert_eq!(kind(fixed.reload(&edited)), ErrorKind::ReloadRefused);
    Ok(())
}

fn instances(engine: &Engine) -> Result {
    let (first, second) = (start(engine)?, start(engine)?);
    first.set_static("Script.count", 1)?;
    assert_eq!(second.get_static::<i32>("Script.count")?, 10);
    let (player, add) = (first.construct("Player", ("ann",))?, first.function::<(i32, f64), f64>("Script.add")?);
    drop(first);
    hlift::heap::collect();
    assert_eq!([kind(player.get::<i32>(&second, "health")), kind(add.call(&second, (1, 1.0)))], [ErrorKind::Type; 2]);

    let mut last = (0, 1);
    second.compile_all(|done, total| last = (done, total))?;
    assert!(last.0 == last.1 && last.1 > 100);
    let compilations = engine.stats().compilations;
    assert_eq!(call::<_, String>(&second, "viaHost", (4,))?, "hello 8 20");
    assert_eq!(engine.stats().compilations, compilations);
    Ok(())
}

fn threads(engine: &Engine) -> Result {
    let (errors, failed) = mpsc::channel();
    let game =
        builder(engine).on_thread_error(move |error| errors.send(error.to_string()).unwrap()).build(&module(1)?)?;
    call::<_, ()>(&game, "spawn", (true,))?;
    assert_eq!(failed.recv()?, "in a thread");
    call::<_, ()>(&game, "spawn", (false,))?;
    while game.get_static::<i32>("Script.ticks")? < 3 {
        std::thread::yield_now();
    }
    drop(game);
    // The handler goes with the program, which goes with its last thread.
    assert_eq!(failed.recv_timeout(Duration::from_secs(30)), Err(mpsc::RecvTimeoutError::Disconnected));
    Ok(())
}
