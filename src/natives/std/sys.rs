//! `Sys`: the program, its environment and the instance that runs it.
//!
//! The environment and the working directory are the process's, so all instances share them.

use std::env;
use std::ffi::OsStr;

use super::output;
use super::text::{from_ascii, from_os, to_os, to_path};
use crate::gc;
use crate::natives::abi::{Native, natives};
use crate::platform::system;
use crate::runtime::{self, Abort, Array, Bytes, Dyn, Result, Thread, Type};

pub(super) const NATIVES: &[Native] = natives![
    sys_utf8_path,
    sys_is64,
    sys_string,
    sys_locale,
    sys_set_time_locale / 1,
    sys_args,
    sys_hl_file,
    sys_exe_path,
    sys_getpid,
    sys_process_memory,
    sys_exit,
    sys_get_env / 1,
    sys_put_env / 2,
    sys_env,
    sys_special,
    sys_check_reload / 1,
    "sys_check_reload" => check_reload_of_own_file,
    sys_load_plugin / 1,
    sys_resolve_type,
];

/// Paths, arguments and the environment are passed as UTF-8 on every system.
fn sys_utf8_path() -> bool {
    true
}

fn sys_is64() -> bool {
    usize::BITS == 64
}

fn sys_string() -> Result<Bytes> {
    from_ascii(system::NAME.as_bytes(), None)
}

fn sys_locale() -> Result<Option<Bytes>> {
    system::locale().map(from_os).transpose()
}

/// # Safety
/// The name must end with a NUL.
unsafe fn sys_set_time_locale(name: Bytes) -> bool {
    // SAFETY: the caller's promise.
    system::set_time_locale(unsafe { name.c_str() })
}

fn sys_args() -> Result<Array> {
    Array::collect(Type::BYTES, &Thread::current().realm().settings().args, from_os)
}

/// Haxe resolves the result as the program starts, and throws if that fails. Null makes it use the executable's path.
fn sys_hl_file() -> Result<Option<Bytes>> {
    let program = &Thread::current().realm().settings().program;
    program.exists().then(|| from_os(program)).transpose()
}

fn sys_exe_path() -> Result<Option<Bytes>> {
    env::current_exe().ok().map(from_os).transpose()
}

fn sys_getpid() -> i32 {
    std::process::id() as i32
}

fn sys_process_memory() -> f64 {
    system::resident_memory().unwrap_or(0) as f64
}

fn sys_exit(status: i32) -> Result<()> {
    let realm = Thread::current().realm();
    gc::blocking(|| output::flush(realm));
    Err(runtime::abort(Abort::Exit(status)))
}

/// # Safety
/// The name must end with a NUL.
unsafe fn sys_get_env(name: Bytes) -> Result<Option<Bytes>> {
    // SAFETY: the caller's promise.
    env::var_os(unsafe { to_os(name) }).map(from_os).transpose()
}

/// A null value removes the variable.
///
/// # Safety
/// Both must end with a NUL, and no C code may read the environment on another thread meanwhile.
unsafe fn sys_put_env(name: Bytes, value: Option<Bytes>) -> bool {
    // SAFETY: the caller's promise.
    unsafe {
        let name = to_os(name);
        if name.is_empty() || name.as_encoded_bytes().contains(&b'=') {
            return false;
        }
        match value {
            Some(value) => env::set_var(name, to_os(value)),
            None => env::remove_var(name),
        }
    }
    true
}

/// Names and values in turn.
fn sys_env() -> Result<Array> {
    let texts: Vec<_> = env::vars_os().flat_map(<[_; 2]>::from).collect();
    Array::collect(Type::BYTES, texts.iter().map(AsRef::<OsStr>::as_ref), from_os)
}

/// Only HashLink's mobile ports know any keys.
fn sys_special(_key: Option<Bytes>) -> Result<Option<Bytes>> {
    Err(runtime::error("Unknown sys_special key"))
}

/// # Safety
/// The path must end with a NUL.
unsafe fn sys_check_reload(other_file: Option<Bytes>) -> Result<bool> {
    // SAFETY: the caller's promise.
    let other_file = other_file.map(|path| unsafe { to_path(path) });
    Thread::current().realm().hooks().check_reload(other_file.as_deref())
}

/// The signature in HashLink 1.11.
fn check_reload_of_own_file() -> Result<bool> {
    Thread::current().realm().hooks().check_reload(None)
}

/// # Safety
/// The path, which is UTF-16 unlike all others, must end with a NUL.
unsafe fn sys_load_plugin(file: Bytes) -> Result<bool> {
    // SAFETY: the caller's promise.
    Thread::current().realm().hooks().load_plugin(unsafe { file.to_text() }.as_ref())
}

/// The class object that the program already has for a plug-in's class. The two share the type itself.
fn sys_resolve_type(ty: Type, _statics: Type) -> Option<Dyn> {
    crate::natives::values::class_object(ty)
}
