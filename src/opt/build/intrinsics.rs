//! Intrinsics: natives and functions of the standard library that are built inline, and direct calls of other natives.

use super::Builder;
use super::emitter::{EVEN, Outcomes, SELDOM};
use crate::gc;
use crate::link::{Function, Origin};
use crate::natives::{self, Builtin};
use crate::opt::ir::{Binary, Helper, Inst, Storage, Target, Test, Unary, Value};
use crate::opt::known::Known;
use crate::opt::layout;
use crate::opt::memory::{Access, Effects, Slot};
use crate::platform::{Class as Repr, Place, Places};
use crate::runtime::stdlib::StdFunction;
use crate::runtime::{Array, Callee, Type};

/// The most elements or words that are allocated inline.
const MAX_INLINE_LENGTH: i64 = 16;

/// The optimiser's coarser form of what a native declares.
fn effects_of(native: &Builtin) -> Effects {
    match native.effects() {
        natives::Effects::NONE => Effects::Pure,
        natives::Effects { writes_objects: true, .. } | natives::Effects { calls_back: true, .. } => Effects::Anything,
        natives::Effects { writes_raw: true, .. } => Effects::WritesRaw,
        _ => Effects::Reads,
    }
}

/// Whether a call of it leaves objects' fields as they were.
pub(super) fn is_contained(native: &Builtin) -> bool {
    effects_of(native) < Effects::Anything
}

impl Builder<'_> {
    pub(super) fn call_native(&mut self, callee: Callee, native: &Builtin, args: &[Value]) -> Outcomes {
        self.facts.assumptions.builtins.insert(callee);
        if let Some(value) = self.request.optimises.then(|| self.native_inline(native.name(), args)).flatten() {
            return self.ins.only(value);
        }
        let mut outcomes = match (native.name(), args) {
            ("higet", &[map, key]) if self.specialises() => self.find_in_int_map(map, key, Repr::I64),
            ("hiexists", &[map, key]) if self.specialises() => self.find_in_int_map(map, key, Repr::I32),
            ("string_compare", &[text, literal, count]) if self.request.optimises => {
                self.match_literal(text, literal, count)
            }
            ("value_cast", &[value, ty]) if self.specialises() => self.cast_to_type(value, ty),
            ("bytes_compare16", &[a, b, count]) if self.specialises() => self.order_by_first_unit(a, b, count),
            _ => Outcomes::new(),
        };
        let mut places = Places::default();
        if args.iter().any(|&arg| matches!(places.next(self.ins.graph.repr(arg)), Place::Overflow(_))) {
            return self.call_out_of_line(callee, args);
        }
        let (helper, repr) = (Helper::of_native(callee, native), callee.ty().result().class());
        let result = self.call(Target::Helper(helper), args, effects_of(native), repr);
        let result = self.ins.narrow(result, repr);
        outcomes.extend(self.ins.only(result));
        outcomes
    }

    fn native_inline(&mut self, name: &str, args: &[Value]) -> Option<Value> {
        Some(match (name, args) {
            ("nan", []) => self.ins.graph.float(Repr::F64, f64::NAN),
            ("math_isnan", &[x]) => self.ins.truth(!self.ins.equal(x, x)),
            ("math_isfinite", &[x]) => {
                let (size, infinity) =
                    (self.ins.unary(Unary::Abs, Repr::F64, x), self.ins.graph.float(Repr::F64, f64::INFINITY));
                self.ins.truth(self.ins.test(Test::Less, size, infinity))
            }
            ("math_abs", &[x]) => self.ins.unary(Unary::Abs, Repr::F64, x),
            ("math_sqrt", &[x]) => self.ins.unary(Unary::Sqrt, Repr::F64, x),
            ("math_ffloor", &[x]) if self.request.has_rounding => self.ins.unary(Unary::Floor, Repr::F64, x),
            ("math_fceil", &[x]) if self.request.has_rounding => self.ins.unary(Unary::Ceil, Repr::F64, x),
            ("math_fround", &[x]) if self.request.has_rounding => {
                let half = self.ins.graph.float(Repr::F64, 0.5);
                let raised = self.ins.binary(Binary::Add, x, half);
                self.ins.unary(Unary::Floor, Repr::F64, raised)
            }
            ("math_floor", _) => self.whole("math_ffloor", args)?,
            ("math_ceil", _) => self.whole("math_fceil", args)?,
            ("math_round", _) => self.whole("math_fround", args)?,
            ("bytes_offset", &[bytes, offset]) => {
                let distance = self.ins.convert(offset, Repr::I64);
                self.ins.binary(Binary::Add, bytes, distance)
            }
            ("array_type", &[array]) => {
                self.check_not_null(array);
                self.ins.load(array, layout::ARRAY_ELEMENT_TYPE)
            }
            ("alloc_bytes", &[size]) => {
                let size = self.ins.graph.as_integer(size).filter(|size| (1..=8 * MAX_INLINE_LENGTH).contains(size))?;
                self.allocate(Storage::Heap(gc::Kind::Data), size as usize + natives::std::SPARE_BYTES, None, &[])
            }
            ("alloc_array", &[element, length]) => self.new_array(element, length)?,
            _ => return None,
        })
    }

    fn whole(&mut self, rounding: &str, args: &[Value]) -> Option<Value> {
        let rounded = self.native_inline(rounding, args)?;
        Some(self.ins.convert(rounded, Repr::I32))
    }

    fn new_array(&mut self, element: Value, length: Value) -> Option<Value> {
        let Inst::Address(Known::Type(ty)) = self.ins.graph[element] else { return None };
        let count = self.ins.graph.as_integer(length).filter(|count| (0..=MAX_INLINE_LENGTH).contains(count))? as usize;
        let offset = |index: usize| Array::DATA_OFFSET + index * ty.size();
        let mut fields = vec![(layout::ARRAY_ELEMENT_TYPE, element), (layout::ARRAY_LENGTH, length)];
        fields.extend((0..count).map(|index| (Slot::raw(ty, offset(index)), self.ins.graph.constant(ty.class(), 0))));
        Some(self.allocate(Storage::Heap(ty.block_kind()), offset(count), Some(Type::ARRAY), &fields))
    }

    /// Stands in for a function that the standard library writes in Haxe.
    pub(super) fn call_library(&mut self, callee: Callee, function: &Function, args: &[Value]) -> Option<Outcomes> {
        let &[first, second] = args else { return None };
        let type_object = |value: Value| match self.ins.graph[value] {
            Inst::Load(Access { base, .. }) if let Inst::Address(Known::Global(_, ty, _)) = self.ins.graph[base] => ty,
            _ => None,
        };
        let (of_first, of_second) = (type_object(first), type_object(second));
        of_first.or(of_second)?;
        let (linked, Origin::Module(id)) = function.home()? else { return None };
        match linked.stdlib().function(id)? {
            StdFunction::CheckType => self.test_instance(second, of_first?, callee, args),
            StdFunction::IsOfType => self.test_instance(first, of_second?, callee, args),
            _ => None,
        }
    }

    /// `callee` does the same with `args`, slowly.
    fn test_instance(&mut self, value: Value, ty: Type, callee: Callee, args: &[Value]) -> Option<Outcomes> {
        let mut outcomes = Outcomes::new();
        if ty.is_class() && self.linked().is_reloadable() {
            // A reload may move the class to another depth while this code runs.
            let itself = self.ins.type_value(ty);
            let is_in_place = self.extends(itself, ty)?;
            self.when(!is_in_place, 0.0, |this| outcomes = this.call_out_of_line(callee, args));
        }
        outcomes.extend(self.is_instance(value, ty)?);
        Some(outcomes)
    }

    /// Gives a value whose type needs no closer look than this, and goes on for any other.
    fn cast_to_type(&mut self, value: Value, ty: Value) -> Outcomes {
        let (takes_anything, mut outcomes) = (self.ins.is_type(ty, Type::DYN), Outcomes::new());
        self.outcome_when(&mut outcomes, takes_anything, EVEN, |_| value);
        outcomes.extend(self.zero_when_null(value, Repr::I64));
        let actual = self.type_of_object(value);
        self.outcome_when(&mut outcomes, self.ins.equal(actual, ty), 1.0 - SELDOM, |_| value);
        outcomes
    }
}
