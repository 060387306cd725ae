//! Turns directives such as `run: div(7, 2) == 3` into a `main` and the output that it should print.
//!
//! Each call is made in several ways, so that the optimiser's folding, the instructions for a constant operand and the
//! instructions for any operands all give the result.

use std::fmt::Write;

use crate::Result;

/// No compiler can know that this is 0: the time might be infinite.
const UNKNOWN_ZERO: &str = "
native std@sys_time#run() -> f64
native std@alloc_array#run(type, i32) -> array
fun unknown_zero#run() -> i32 {
reg time, factor: f64
reg zero: i32
Call0 time, std@sys_time#run
Float factor, 0
Mul time, time, factor
ToInt zero, time
Ret zero
}
";

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Constants,
    /// The compiler knows every argument but this one.
    Hiding(usize),
    /// The compiler knows neither the arguments nor the function.
    Closure,
}

pub fn driver<'a>(module: &str, runs: impl Iterator<Item = &'a str>) -> Result<(String, String)> {
    let mut main = String::from("fun main() -> void {\nreg nothing: void\n");
    let (mut functions, mut expected) = (String::from(UNKNOWN_ZERO), String::new());
    for (index, run) in runs.enumerate() {
        let call = Call::parse(module, run).map_err(|error| format!("run: {run}: {error}"))?;
        let mut ways = vec![(Way::Constants, ""), (Way::Closure, " through a closure")];
        if call.args.len() == 2 {
            ways.extend([(Way::Hiding(0), " with the first hidden"), (Way::Hiding(1), " with the second hidden")]);
        }
        for (number, (way, how)) in ways.into_iter().enumerate() {
            let (label, title) = (format!("run#{index}.{number}"), format!("{}{how}: ", call.text));
            writeln!(main, "Call0 nothing, {label}")?;
            call.write(&mut functions, &label, &title, way).map_err(|error| format!("run: {run}: {error}"))?;
            writeln!(expected, "{title}{}", call.expected)?;
        }
    }
    Ok((format!("{main}Ret nothing\n}}\n{functions}"), expected))
}

/// Code that keeps the value of a register but hides it from the compiler.
fn hide(reg: &str, ty: &str) -> String {
    format!(
        "Type element, {ty}\nInt int, 1\nCall2 cell, std@alloc_array#run, element, int\n\
         Call0 int, unknown_zero#run\nSetArray cell, int, {reg}\nInt int, 0\nGetArray {reg}, cell, int"
    )
}

struct Call<'a> {
    text: &'a str,
    function: &'a str,
    /// Each argument's type and literal.
    args: Vec<(&'a str, &'a str)>,
    result: &'a str,
    expected: String,
}

fn items(list: &str) -> impl Iterator<Item = &str> {
    list.split(',').map(str::trim).filter(|item| !item.is_empty())
}

/// Decimal, or the bits in hexadecimal.
fn integer(literal: &str) -> Result<i64> {
    Ok(match literal.strip_prefix("0x") {
        Some(hex) => u64::from_str_radix(hex, 16)?.cast_signed(),
        None => literal.parse()?,
    })
}

impl<'a> Call<'a> {
    fn parse(module: &'a str, run: &'a str) -> Result<Self> {
        let (text, outcome) = run.split_at(run.find(')').ok_or("expected a call")? + 1);
        let (function, literals) = text.trim_end_matches(')').split_once('(').ok_or("expected a call")?;
        let header = module.lines().find_map(|line| line.strip_prefix(&format!("fun {function}(")));
        let (params, result) = header.and_then(|header| header.split_once(") ->")).ok_or("no such function")?;
        let result = result.split('{').next().unwrap_or(result).trim();
        let types = items(params).filter_map(|param| Some(param.split_once(':')?.1.trim()));

        let expected = match outcome.trim().split_once(' ') {
            Some(("throws", message)) => format!("throws {}", message.trim_matches('"')),
            Some(("==", value)) => match result {
                "u8" | "u16" | "i32" => (integer(value)? as i32).to_string(),
                "i64" => integer(value)?.to_string(),
                "f32" | "f64" if value == "NaN" => value.into(),
                "f32" => value.parse::<f32>()?.to_bits().cast_signed().to_string(),
                "f64" => value.parse::<f64>()?.to_bits().cast_signed().to_string(),
                _ => value.trim_matches('"').into(),
            },
            _ => return Err("expected `== VALUE` or `throws \"TEXT\"`".into()),
        };
        Ok(Self { text, function, args: types.zip(items(literals)).collect(), result, expected })
    }

    fn write(&self, out: &mut String, label: &str, title: &str, way: Way) -> Result {
        let Self { function, result, .. } = self;
        let types: Vec<_> = self.args.iter().map(|(ty, _)| *ty).collect();
        let closure_type = format!("fun({}) -> {result}", types.join(", "));
        writeln!(out, "fun {label}() -> void {{\nreg element: type\nreg cell: array")?;
        writeln!(out, "reg nothing: void\nreg text: bytes\nreg boxed: dyn\nreg int: i32\nreg low, shift: i64")?;
        writeln!(out, "reg closure: {closure_type}\nreg result: {result}")?;
        writeln!(out, "String text, {title:?}\nCall1 nothing, print_text, text")?;

        let mut args = String::new();
        for (index, (ty, literal)) in self.args.iter().enumerate() {
            let reg = format!("arg{index}");
            writeln!(out, "reg {reg}: {ty}\n{}", load(&reg, ty, literal)?)?;
            if way == Way::Closure || way == Way::Hiding(index) {
                writeln!(out, "{}", hide(&reg, ty))?;
            }
            write!(args, ", {reg}")?;
        }
        writeln!(out, "Trap boxed, caught")?;
        if way == Way::Closure {
            writeln!(out, "StaticClosure closure, {function}\n{}", hide("closure", &closure_type))?;
            writeln!(out, "CallClosure result, closure{args}")?;
        } else {
            writeln!(out, "CallN result, {function}{args}")?;
        }
        writeln!(out, "EndTrap true\n{}\nJAlways show", box_result(result))?;
        writeln!(out, "caught:\nString text, \"throws \"\nCall1 nothing, print_text, text")?;
        Ok(writeln!(out, "show:\nCall1 nothing, print, boxed\nRet nothing\n}}")?)
    }
}

fn load(reg: &str, ty: &str, literal: &str) -> Result<String> {
    Ok(match ty {
        "u8" | "u16" | "i32" => format!("Int {reg}, {literal}"),
        // No constant stands for -0.
        "f32" | "f64" if literal == "-0" => {
            format!("reg {reg}.sign: {ty}\nFloat {reg}.sign, -1\nFloat {reg}, 0\nMul {reg}, {reg}, {reg}.sign")
        }
        "f32" | "f64" => format!("Float {reg}, {literal}"),
        "bool" => format!("Bool {reg}, {literal}"),
        "bytes" => format!("String {reg}, {literal}"),
        "i64" => {
            let value = integer(literal)?;
            let (high, low) = ((value >> 32) as i32, value as i32);
            format!(
                "Int int, 32\nToInt shift, int\nInt int, {high}\nToInt {reg}, int\nShl {reg}, {reg}, shift\n\
                 Int int, {low}\nToInt low, int\nShl low, low, shift\nUShr low, low, shift\nOr {reg}, {reg}, low"
            )
        }
        _ if literal == "null" => format!("Null {reg}"),
        // The literal's form gives the type of the box.
        _ => {
            let forms = [("bool", literal.parse::<bool>().is_ok()), ("i32", integer(literal).is_ok())];
            let inner = forms.iter().find(|(_, fits)| *fits).map_or("f64", |(ty, _)| ty);
            let plain = format!("{reg}.plain");
            format!("reg {plain}: {inner}\n{}\nToDyn {reg}, {plain}", load(&plain, inner, literal)?)
        }
    })
}

/// Code that leaves in `boxed` what to print for `result`. A float prints as its bits, which tells 0 from -0.
fn box_result(ty: &str) -> String {
    match ty {
        "u8" | "u16" => "ToInt int, result\nToDyn boxed, int".into(),
        "i32" | "i64" | "bool" => "ToDyn boxed, result".into(),
        "f32" | "f64" => {
            let bits = if ty == "f32" { "int" } else { "low" };
            format!(
                "JEq result, result, number\nString text, \"NaN\"\nCall1 nothing, print_line, text\nRet nothing\n\
                 number:\nBytes text, \"8 bytes.\"\nInt int, 0\nSetMem text, int, result\n\
                 GetMem {bits}, text, int\nToDyn boxed, {bits}"
            )
        }
        "bytes" => "Call1 nothing, print_line, result\nRet nothing".into(),
        _ => "Mov boxed, result".into(),
    }
}
