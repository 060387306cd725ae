//! The same work for a host, with hlift and with LuaJIT through mlua: `cargo run --release -p beside-lua`, with `HAXE` set
//! as for the tests. It is a package of its own so that the tests need not build LuaJIT.
//!
//! The two take turns, and each figure is the least time of its rounds. Each uses its quickest safe interface: handles
//! that are found once, and for Lua raw access with keys that are made once.

use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use hlift::{Engine, FromHaxe, HaxeType, Instance, Module, Reader, ToHaxe, Writer};
use mlua::{Function, Lua, RegistryKey, Table};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const ROUNDS: usize = 300;
/// How many calls, accesses or entities there are in a round.
const COUNT: i32 = 10_000;
/// With LuaJIT, mlua cannot hold that many tables directly. So entities are in its registry, and those whose fields
/// the host reads take two turns each.
const HELD: usize = COUNT as usize / 2;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Vec3(f32, f32, f32);

impl HaxeType for Vec3 {
    const HAXE_NAME: &str = "Vec3";
}

impl ToHaxe for Vec3 {
    fn to_haxe(&self, out: &Writer) -> hlift::Result<()> {
        out.field("x", self.0)?;
        out.field("y", self.1)?;
        out.field("z", self.2)
    }
}

impl FromHaxe for Vec3 {
    fn from_haxe(value: &Reader) -> hlift::Result<Vec3> {
        Ok(Vec3(value.field("x")?, value.field("y")?, value.field("z")?))
    }
}

/// Prints the time that each takes for one of a round's steps. Both must give the same result.
fn race<T: PartialEq + std::fmt::Debug>(
    what: &str,
    mut haxe: impl FnMut() -> hlift::Result<T>,
    mut lua: impl FnMut() -> mlua::Result<T>,
) -> Result {
    let mut least = [Duration::MAX; 2];
    for _ in 0..ROUNDS {
        let (start, ours) = (Instant::now(), haxe()?);
        let (middle, theirs) = (Instant::now(), lua()?);
        least = [least[0].min(middle - start), least[1].min(middle.elapsed())];
        assert_eq!(ours, theirs, "{what}");
    }
    let [ours, theirs] = least.map(|time| time.as_secs_f64() * 1e9 / f64::from(COUNT));
    println!("{what:<44}{ours:>7.1} ns{theirs:>8.1} ns");
    Ok(())
}

/// A frame: gives each entity its position, and keeps the one that it returns. Gives the last.
fn frame<Entity, E>(
    world: &mut [(Entity, Vec3)],
    mut update: impl FnMut(&Entity, Vec3) -> std::result::Result<Vec3, E>,
) -> std::result::Result<Vec3, E> {
    world
        .iter_mut()
        .try_fold(Vec3::default(), |_, (entity, position)| update(entity, *position).inspect(|new| *position = *new))
}

fn start_haxe() -> Result<Instance> {
    let module = tempfile::Builder::new().suffix(".hl").tempfile()?;
    let mut haxe = Command::new(std::env::var_os("HAXE").unwrap_or("haxe".into()));
    haxe.current_dir(Path::new(env!("CARGO_MANIFEST_DIR"))).args(["-main", "Work", "-hl"]).arg(module.path());
    if !haxe.status()?.success() {
        return Err("Work.hx does not compile".into());
    }
    let builder = Instance::builder(&Engine::default()).native("host", "next", |_, (n,): (i32,)| Ok(n + 1));
    Ok(builder.build(&Module::from_file(module.path())?)?)
}

fn main() -> Result {
    let (game, lua) = (start_haxe()?, Lua::new());
    lua.load(include_str!("../work.lua")).exec()?;
    lua.globals().set("host_next", lua.create_function(|_, n: i32| Ok(n + 1))?)?;
    let function = |name| lua.globals().get::<Function>(name);
    let [x_key, y_key, z_key] = [lua.create_string("x")?, lua.create_string("y")?, lua.create_string("z")?];
    println!("{:<44}{:>10}{:>11}", "", "hlift", "LuaJIT");

    let (ours, theirs) = (game.function::<(i32,), i32>("Work.next")?, function("next_number")?);
    race(
        "A call from the host to a script",
        || (0..COUNT).try_fold(0, |n, _| ours.call(&game, (n,))),
        || (0..COUNT).try_fold(0, |n, _| theirs.call(n)),
    )?;

    let (ours, theirs) = (game.function::<(i32,), i32>("Work.callHost")?, function("call_host")?);
    race("A call from a script to the host", || ours.call(&game, (COUNT,)), || theirs.call(COUNT))?;

    let (new, new_table) = (game.constructor::<()>("Entity")?, function("new_entity")?);
    let mut objects = (0..COUNT).map(|_| Ok((new.call(&game, ())?, Vec3::default()))).collect::<Result<Vec<_>>>()?;
    let mut tables =
        (0..COUNT).map(|_| Ok((new_table.call::<RegistryKey>(())?, Vec3::default()))).collect::<Result<Vec<_>>>()?;
    let held = tables[..HELD].iter().map(|(key, _)| lua.registry_value(key)).collect::<mlua::Result<Vec<Table>>>()?;
    let twice = || (0..HELD).chain(0..HELD);
    let [x, y, z] = [game.field::<f32>("Entity.x")?, game.field("Entity.y")?, game.field("Entity.z")?];
    race(
        "Reading a field and writing it",
        || twice().map(|at| &objects[at].0).try_for_each(|entity| x.set(&game, entity, x.get(&game, entity)? + 1.0)),
        || {
            twice()
                .map(|at| &held[at])
                .try_for_each(|entity| entity.raw_set(&x_key, entity.raw_get::<f32>(&x_key)? + 1.0))
        },
    )?;
    race(
        "The same by name",
        || {
            twice()
                .map(|at| &objects[at].0)
                .try_for_each(|entity| entity.set(&game, "x", entity.get::<f32>(&game, "x")? + 1.0))
        },
        || twice().map(|at| &held[at]).try_for_each(|entity| entity.raw_set("x", entity.raw_get::<f32>("x")? + 1.0)),
    )?;

    let (ours, theirs) = (game.method::<(f32, f32, f32), f32>("Entity.step")?, function("step")?);
    race(
        "An entity that takes 3 numbers and gives 1",
        || frame(&mut objects, |entity, Vec3(x, y, z)| Ok(Vec3(ours.call(&game, entity, (x, y, z))?, y, z))),
        || frame(&mut tables, |entity, Vec3(x, y, z)| Ok(Vec3(theirs.call((entity, x, y, z))?, y, z))),
    )?;
    let step = |entity: &_, Vec3(a, b, c)| {
        Ok(Vec3(ours.call(&game, entity, (a, b, c))?, y.get(&game, entity)?, z.get(&game, entity)?))
    };
    race(
        "One that takes 3 numbers and gives 3",
        || frame(&mut objects, step),
        || frame(&mut tables, |entity, Vec3(x, y, z)| theirs.call((entity, x, y, z)).map(|(x, y, z)| Vec3(x, y, z))),
    )?;

    let (ours, theirs) = (game.method::<(Vec3,), Vec3>("Entity.move")?, function("move")?);
    let move_table = |entity: &RegistryKey, Vec3(x, y, z)| {
        let from = lua.create_table_with_capacity(0, 3)?;
        [(&x_key, x), (&y_key, y), (&z_key, z)].into_iter().try_for_each(|(key, value)| from.raw_set(key, value))?;
        let to: Table = theirs.call((entity, from))?;
        Ok(Vec3(to.raw_get(&x_key)?, to.raw_get(&y_key)?, to.raw_get(&z_key)?))
    };
    race(
        "One that takes a Vec3 and gives a Vec3",
        || frame(&mut objects, |entity, position| ours.call(&game, entity, (position,))),
        || frame(&mut tables, move_table),
    )
}
