//! Making closures of C functions, and calling closures dynamically.

use std::sync::Arc;

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::params::{CDyn, CType, Variable, nullable};
use super::types::of_kind;
use crate::bytecode::TypeKind;
use crate::natives::Foreign;
use crate::natives::abi::{Native, Ref, natives};
use crate::runtime::{
    self, Abort, Arguments, Array, Bytes, Callee, Closure, Dyn, Failure, FieldHash, Headed, OwnedCallee,
};
use crate::runtime::{Result, Thread, Type, Value, Word};

pub(super) const NATIVES: &[Native] = natives![
    alloc_closure_void,
    alloc_closure_ptr,
    make_fun_wrapper,
    dyn_call,
    dyn_call_safe,
    dyn_call_obj,
    wrapper_call,
];

pub(super) const STATIC_CALL: &[Native] = natives![static_call];

const FUNCTIONS: &[TypeKind] = &[TypeKind::Fun, TypeKind::Method];

/// The callees that stand for C functions, by address and type.
#[derive(Default)]
struct CFunctions(Mutex<FxHashMap<(usize, Type), Callee>>);

/// A closure's function must be a callee, for compiled code to call it.
fn callee(function: Word, ty: Type) -> Callee {
    let (address, realm) = (function as usize, ty.realm());
    Callee::from_address(address).filter(|callee| callee.ty() == ty).unwrap_or_else(|| {
        *realm.state::<CFunctions>().0.lock().entry((address, ty)).or_insert_with(|| {
            // SAFETY: the library says that the function has this type.
            realm.keep_callee(OwnedCallee::new(ty, Arc::new(unsafe { Foreign::new(address, ty) })))
        })
    })
}

/// A `vclosure`, which is made anew if the library filled it in itself.
pub(super) fn closure(value: CDyn) -> Result<Closure> {
    let ty = value.ty()?;
    if ty.kind() != TypeKind::Fun {
        return Err(runtime::error(format_args!("Can't call a value of type {ty}")));
    }
    let function = value.at(Closure::CALLEE_OFFSET).load(Type::BYTES);
    if value.is_of(ty) && Callee::from_address(function as usize).is_some() {
        // SAFETY: it has one of our function types, and one of our functions.
        return Ok(unsafe { Closure::from_word(value.to_word()) });
    }
    if value.at(Closure::KIND_OFFSET).load(Type::I32) == 0 {
        return Closure::plain(callee(function, ty));
    }
    let full = ty.realm().function_type(TypeKind::Fun, &[&[Type::BYTES], ty.params()].concat(), ty.result());
    runtime::alloc_closure(callee(function, full), value.at(Closure::VALUE_OFFSET).load(Type::BYTES))
}

fn alloc_closure_void(ty: CType, function: Bytes) -> Result<Dyn> {
    Closure::plain(callee(function.to_word(), of_kind(ty, FUNCTIONS)?)).map(Headed::as_dyn)
}

/// `ty` has the bound value as its first parameter.
fn alloc_closure_ptr(ty: CType, function: Bytes, value: Option<Bytes>) -> Result<Dyn> {
    let ty = of_kind(ty, FUNCTIONS)?;
    if ty.params().is_empty() {
        return Err(runtime::error(format_args!("{ty} has no parameter to bind")));
    }
    runtime::alloc_closure(callee(function.to_word(), ty), value.to_word()).map(Headed::as_dyn)
}

/// Null if the numbers of parameters differ.
fn make_fun_wrapper(function: CDyn, to: CType) -> Result<Option<Dyn>> {
    let (closure, to) = (closure(function)?, of_kind(to, FUNCTIONS)?);
    let fits = closure.varargs_receiver().is_some() || closure.ty().arity() == to.arity();
    fits.then(|| closure.wrap(to).map(Headed::as_dyn)).transpose()
}

fn dyn_call(function: CDyn, args: Option<Variable>, count: i32) -> Result<Option<Dyn>> {
    let closure = closure(function)?;
    let argument = |index| nullable(args.ok_or_else(runtime::null_access)?.pointer(index));
    let args = Array::collect(Type::DYN, 0..count.max(0) as usize, argument)?;
    Thread::enter(closure.callee().ty().realm(), || {
        // SAFETY: the elements are dynamic values, and nothing else has the array.
        runtime::call_dynamic(Some(closure.as_dyn()), unsafe { args.as_slice() })
    })
}

/// Returns the exception instead of throwing it.
fn dyn_call_safe(function: CDyn, args: Option<Variable>, count: i32, threw: Ref<bool>) -> Result<Option<Dyn>> {
    let (thread, outcome) = (Thread::current(), dyn_call(function, args, count));
    threw.set(outcome.is_err());
    let exception = match outcome {
        Ok(result) => return Ok(result),
        Err(thrown) if thread.foreign_boundary().is_some() => thread.catch(thrown)?,
        // The library started this thread, so this is as far out as an interrupt can go.
        Err(thrown) => match thread.take_failure(thrown) {
            Failure::Exception(exception) => exception,
            Failure::Abort(exit @ Abort::Exit(_)) => return Err(runtime::abort(exit)),
            Failure::Abort(reason) => thread.catch(runtime::error(format_args!("{reason:?}")))?,
        },
    };
    // SAFETY: an exception is a dynamic value.
    Ok(unsafe { Value::from_word(exception) })
}

/// Calls with HashLink's convention for a type that is known only at run time. Each argument is a pointer, or the
/// address of a number. The result is a pointer, or a number that goes in the box `out`.
fn call_indirectly(
    ty: Type,
    args: Option<Variable>,
    out: Option<CDyn>,
    call: impl FnOnce(&[Word]) -> Result<Word>,
) -> Result<i64> {
    let argument = |(index, &param): (usize, &Type)| match args.and_then(|args| args.pointer::<Variable>(index)) {
        Some(number) if !param.is_pointer() => number.load(param),
        pointer => pointer.to_word(),
    };
    let result = call(&ty.params().iter().enumerate().map(argument).collect::<Arguments>())?;
    if ty.result().is_pointer() {
        return Ok(result as i64);
    }
    let payload = out.map(|out| out.at(Dyn::PAYLOAD_OFFSET)).inspect(|payload| payload.store(Type::I64, result));
    Ok(payload.to_word() as i64)
}

fn dyn_call_obj(object: Dyn, ty: CType, name: i32, args: Option<Variable>, out: Option<CDyn>) -> Result<i64> {
    let ty = of_kind(ty, FUNCTIONS)?;
    call_indirectly(ty, args, out, |args| runtime::call_method_by_name(object.to_word(), FieldHash(name), ty, args))
}

fn wrapper_call(wrapper: CDyn, args: Option<Variable>, out: Option<CDyn>) -> Result<i64> {
    let wrapper = closure(wrapper)?;
    call_indirectly(wrapper.ty(), args, out, |args| runtime::call_closure(wrapper, args))
}

fn static_call(function: Bytes, ty: CType, args: Option<Variable>, out: Option<CDyn>) -> Result<i64> {
    let ty = of_kind(ty, FUNCTIONS)?;
    call_indirectly(ty, args, out, |args| callee(function.to_word(), ty).call(args))
}
