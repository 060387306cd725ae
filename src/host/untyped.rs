//! Host functions whose signature is known only at run time, as those written in C are.

use std::sync::Arc;

use smallvec::SmallVec;

use super::convert::sealed::HaxeType;
use super::native::Registered;
use super::{Context, FromHaxe, Object, Result, Signature, ToHaxe};
use crate::gc;
use crate::runtime::{self, Callable, Passed, Type, Word};

pub(crate) trait Untyped: Send + Sync + 'static {
    /// The default is null.
    type Value: FromHaxe + ToHaxe + Default;

    fn call(&self, context: &Context, args: &[Self::Value], result: &mut Self::Value) -> Result<()>;
}

/// The values stay in this frame throughout, since moving them would take longer than the rest of the call.
#[inline(always)]
fn run<F: Untyped>(
    function: &F,
    context: &Context,
    args: impl Iterator<Item = (Word, Type)>,
    result: Type,
) -> Result<Word> {
    let (mut values, mut returned) = (SmallVec::<[F::Value; 8]>::new(), F::Value::default());
    for (word, param) in args {
        values.push(F::Value::lift(context, word, HaxeType(param))?);
    }
    gc::blocking(|| function.call(context, &values, &mut returned))?;
    returned.lower(context, HaxeType(result))
}

struct Linked<F> {
    function: Arc<F>,
    params: &'static [Type],
    result: Type,
    context: Arc<Context>,
}

impl<F: Untyped> Linked<F> {
    #[inline(always)]
    fn run(&self, args: impl Iterator<Item = (Word, Type)>) -> runtime::Result<Word> {
        run(&*self.function, &self.context, args, self.result).map_err(|error| self.context.throw(error))
    }
}

impl<F: Untyped> Callable for Linked<F> {
    fn call(&self, args: &[Word]) -> runtime::Result<Word> {
        self.run(args.iter().copied().zip(self.params.iter().copied()))
    }

    fn call_from_compiled(&self, ty: Type, passed: Passed<'_>) -> runtime::Result<Word> {
        // Lifting a value can collect, or run code that reuses the thread's room for further arguments.
        if self.params.len() > crate::platform::INT_ARGUMENTS {
            return passed.gather(ty, |args| self.call(args));
        }
        let mut read = passed.reader();
        self.run(self.params.iter().map(|&param| (read(param.class()), param)))
    }
}

impl Registered {
    pub(super) fn untyped(signature: Signature, function: impl Untyped) -> Registered {
        let function = Arc::new(function);
        Registered {
            link: Box::new(move |ty, context| {
                Arc::new(Linked { function: function.clone(), params: ty.params(), result: ty.result(), context })
            }),
            signature: signature.to_string(),
            fits: Box::new(move |ty| signature.is_exactly(ty)),
        }
    }
}

impl Context {
    pub(crate) fn untyped_closure(&self, arity: usize, function: impl Untyped) -> Result<Object> {
        self.closure_of(
            arity,
            Box::new(move |context, params, result, words| {
                run(&function, context, words.iter().copied().zip(params.iter().copied()), result)
            }),
        )
    }
}
