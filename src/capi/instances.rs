//! Engines, modules and instances.

use std::ffi::{c_char, c_void};
use std::time::{Duration, Instant};

use super::calls::{Callback, HostFunction};
use super::errors::{CError, Status, attempt, deliver};
use super::macros::{frees, stat};
use super::pointers::{Finalizer, HostData, Items, Out, Text};
use crate::host::{
    Config, Context, Engine, Error, Instance, InstanceBuilder, InterruptHandle, Library, Module, Signature,
};
use crate::runtime::Capability;
use crate::service::Mode;

/// Empty only while it is being changed.
struct Builder(Option<InstanceBuilder>);

impl Builder {
    fn take(&mut self) -> InstanceBuilder {
        self.0.take().expect("a builder is put back")
    }

    fn change(&mut self, change: impl FnOnce(InstanceBuilder) -> InstanceBuilder) {
        self.0 = Some(change(self.take()));
    }
}

frees! {
    hlift_config_free(Config),
    hlift_engine_free(Engine),
    hlift_module_free(Module),
    hlift_builder_free(Builder),
    hlift_instance_free(Instance),
    hlift_interrupt_free(InterruptHandle),
}

#[unsafe(no_mangle)]
extern "C" fn hlift_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

#[unsafe(no_mangle)]
extern "C" fn hlift_config_new() -> Box<Config> {
    Box::default()
}

#[unsafe(no_mangle)]
extern "C" fn hlift_config_mode(config: &mut Config, mode: u32) -> Status {
    let mode = [Mode::Tiered, Mode::Jit, Mode::Interp].get(mode as usize).copied();
    attempt(|| mode.map(|mode| *config = config.clone().mode(mode)).ok_or_else(|| Error::new("there is no such mode")))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_config_compile_threads(config: &mut Config, threads: usize) {
    *config = config.clone().compile_threads(threads);
}

#[unsafe(no_mangle)]
extern "C" fn hlift_config_cache_dir(config: &mut Config, folder: Text) -> Status {
    attempt(|| {
        *config = if folder.is_null() { config.clone().user_cache() } else { config.clone().cache_dir(folder.get()?) };
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hlift_config_perf_map(config: &mut Config, perf_map: bool) {
    *config = config.clone().perf_map(perf_map);
}

#[unsafe(no_mangle)]
extern "C" fn hlift_config_profiled(config: &mut Config, is_profiled: bool) {
    *config = config.clone().profiled(is_profiled);
}

#[unsafe(no_mangle)]
extern "C" fn hlift_engine_new(config: Option<&Config>) -> Box<Engine> {
    Box::new(Engine::new(config.cloned().unwrap_or_default()))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_engine_stat(engine: &Engine, name: Text, out: Out<'_, u64>) -> Status {
    deliver(out, u64::from, || {
        stat!(engine.stats(), name.get()?;
            interpreted_functions, native_functions, native_loops, compilations, cache_hits, precompiled_hits, refusals,
            code_bytes; optimising, lowering, generating, loading)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hlift_module_from_file(path: Text, out: Out<'_, Box<Module>>) -> Status {
    deliver(out, Box::new, || Module::from_file(path.get()?))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_module_from_bytes(bytes: Items<u8>, length: usize, out: Out<'_, Box<Module>>) -> Status {
    // SAFETY: the header says that this is the length of the list.
    let bytes = unsafe { bytes.get(length) };
    deliver(out, Box::new, || Module::from_bytes(bytes))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_module_verify(module: &Module) -> Status {
    attempt(|| module.verify())
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_new(engine: &Engine) -> Box<Builder> {
    Box::new(Builder(Some(Instance::builder(engine))))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_reloadable(builder: &mut Builder, reloadable: bool) {
    builder.change(|builder| builder.reloadable(reloadable));
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_args(builder: &mut Builder, args: Items<Text>, count: usize) -> Status {
    // SAFETY: the header says that this is the length of the list.
    let args = unsafe { args.get(count) };
    let args = args.iter().map(|arg| arg.get()).collect::<Result<Vec<_>, _>>();
    attempt(|| args.map(|args| builder.change(|builder| builder.args(args))))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_debug_server(
    builder: &mut Builder,
    address: Text,
    waits: bool,
    port: Out<'_, u16>,
) -> Status {
    deliver(
        port,
        |port| port,
        || {
            let server = crate::DebugServer::listen(address.get()?).map_err(Error::new)?.wait_for_client(waits);
            let port = server.address().port();
            builder.change(|builder| builder.debug_server(server));
            Ok(port)
        },
    )
}

type Progress = Option<extern "C" fn(*mut c_void, usize, usize)>;
type Write = extern "C" fn(*mut c_void, *const u8, usize);

struct Output(Write, HostData);

impl std::io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0(self.1.get(), bytes.as_ptr(), bytes.len());
        Ok(bytes.len())
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_output(builder: &mut Builder, write: Write, data: *mut c_void, finalizer: Finalizer) {
    builder.change(|builder| builder.output(Output(write, HostData(data, finalizer))));
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_error_output(builder: &mut Builder, write: Write, data: *mut c_void, finalizer: Finalizer) {
    builder.change(|builder| builder.error_output(Output(write, HostData(data, finalizer))));
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_deny(builder: &mut Builder, capability: u32) -> Status {
    use Capability::{Files, NativeLibraries, Processes, Sockets};
    let found = [Files, Processes, Sockets, NativeLibraries].get(capability as usize).copied();
    let deny = |capability| builder.change(|builder| builder.deny(capability));
    attempt(|| found.map(deny).ok_or_else(|| Error::new("there is no such capability")))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_memory_limit(builder: &mut Builder, bytes: usize) {
    builder.change(|builder| builder.memory_limit(bytes));
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_stop_threads(builder: &mut Builder, stop: bool) {
    builder.change(|builder| builder.stop_threads(stop));
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_data(builder: &mut Builder, data: *mut c_void, finalizer: Finalizer) {
    builder.change(|builder| builder.state(HostData(data, finalizer)));
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_library(builder: &mut Builder, library: &Library) {
    builder.change(|builder| builder.library(library));
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_on_thread_error(
    builder: &mut Builder,
    handler: extern "C" fn(*mut c_void, &CError),
    data: *mut c_void,
    finalizer: Finalizer,
) {
    let data = HostData(data, finalizer);
    builder.change(|builder| builder.on_thread_error(move |error| handler(data.get(), &error.into())));
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_native(
    builder: &mut Builder,
    library: Text,
    name: Text,
    signature: Text,
    callback: Callback,
    data: *mut c_void,
    finalizer: Finalizer,
) -> Status {
    let function = HostFunction(callback, HostData(data, finalizer));
    attempt(|| {
        let (names, signature) = ([library.get()?, name.get()?], Signature::parse(signature.get()?)?);
        builder.change(|builder| builder.untyped_native(names, signature, function));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_build(mut builder: Box<Builder>, module: &Module, out: Out<'_, Box<Instance>>) -> Status {
    deliver(out, Box::new, || builder.take().build(module))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_link(mut builder: Box<Builder>, module: &Module, out: Out<'_, Box<Instance>>) -> Status {
    deliver(out, Box::new, || builder.take().link(module))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_builder_precompile(
    mut builder: Box<Builder>,
    module: &Module,
    progress: Progress,
    data: *mut c_void,
) -> Status {
    attempt(|| {
        builder
            .take()
            .precompile(module, |done, total| progress.into_iter().for_each(|progress| progress(data, done, total)))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hlift_instance_initialise(instance: &Instance) -> Status {
    attempt(|| instance.initialise())
}

#[unsafe(no_mangle)]
extern "C" fn hlift_instance_context(instance: &Instance) -> &Context {
    instance
}

#[unsafe(no_mangle)]
extern "C" fn hlift_run_main(context: &Context) -> Status {
    attempt(|| context.run_main())
}

#[unsafe(no_mangle)]
extern "C" fn hlift_run_events(context: &Context, out: Out<'_, f64>) -> Status {
    deliver(out, |wait: Option<Duration>| wait.map_or(-1.0, |wait| wait.as_secs_f64()), || context.run_events())
}

#[unsafe(no_mangle)]
extern "C" fn hlift_compile_all(context: &Context, progress: Progress, data: *mut c_void) -> Status {
    attempt(|| context.compile_all(|done, total| progress.into_iter().for_each(|progress| progress(data, done, total))))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_interrupt_new(context: &Context) -> Box<InterruptHandle> {
    Box::new(context.interrupt_handle())
}

#[unsafe(no_mangle)]
extern "C" fn hlift_interrupt_raise(interrupt: &InterruptHandle) {
    interrupt.interrupt();
}

#[unsafe(no_mangle)]
extern "C" fn hlift_set_deadline(context: &Context, seconds: f64) -> Status {
    attempt(|| {
        context
            .set_deadline(Duration::try_from_secs_f64(seconds).ok().and_then(|time| Instant::now().checked_add(time)))
    })
}
