//! Calls, both ways.

use std::ffi::c_void;

use smallvec::SmallVec;

use super::values::{CValue, hlift_value_clear, list};
use super::{Finalizer, HostData, Items, Out, Status, Text, deliver, frees};
use crate::host::{Closure, Context, Function, Method, Object, Result, Signature, Value};

type AnyFunction = Function<Vec<Value>, Value>;
type AnyMethod = Method<Vec<Value>, Value>;
pub(super) type Callback = extern "C" fn(*mut c_void, &Context, *const CValue, usize, &mut CValue) -> Status;

frees!(hlift_function_free(AnyFunction), hlift_method_free(AnyMethod));

pub(super) fn host_function(callback: Callback, data: HostData) -> impl Fn(&Context, Vec<Value>) -> Result<Value> {
    move |context, args| {
        let (mut args, mut result) =
            (args.into_iter().map(CValue::from).collect::<SmallVec<[_; 8]>>(), Value::Null.into());
        let status = callback(data.get(), context, args.as_ptr(), args.len(), &mut result);
        let outcome = status.map_or_else(|| result.get(), |failure| Err(failure.error));
        args.iter_mut().chain([&mut result]).for_each(|value| hlift_value_clear(value));
        outcome
    }
}

#[unsafe(no_mangle)]
extern "C" fn hlift_function_find(
    context: &Context,
    name: Text,
    signature: Text,
    out: Out<'_, Box<AnyFunction>>,
) -> Status {
    deliver(out, Box::new, || Signature::parse(signature.get()?)?.function(context, name.get()?))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_function_call(
    context: &Context,
    function: &AnyFunction,
    args: Items<CValue>,
    count: usize,
    out: Out<'_, CValue>,
) -> Status {
    deliver(out, CValue::from, || function.call(context, list(&args, count)?))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_method_find(
    context: &Context,
    name: Text,
    signature: Text,
    out: Out<'_, Box<AnyMethod>>,
) -> Status {
    deliver(out, Box::new, || Signature::parse(signature.get()?)?.method(context, name.get()?))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_method_call(
    context: &Context,
    method: &AnyMethod,
    receiver: &Object,
    args: Items<CValue>,
    count: usize,
    out: Out<'_, CValue>,
) -> Status {
    deliver(out, CValue::from, || method.call(context, receiver, list(&args, count)?))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_closure_new(
    context: &Context,
    parameters: usize,
    callback: Callback,
    data: *mut c_void,
    finalizer: Finalizer,
    out: Out<'_, Box<Object>>,
) -> Status {
    deliver(out, Box::new, || context.untyped_closure(parameters, host_function(callback, HostData(data, finalizer))))
}

#[unsafe(no_mangle)]
extern "C" fn hlift_closure_call(
    context: &Context,
    closure: &Object,
    args: Items<CValue>,
    count: usize,
    out: Out<'_, CValue>,
) -> Status {
    deliver(out, CValue::from, || closure.to::<Closure<Vec<Value>, Value>>(context)?.call(context, list(&args, count)?))
}
