//! A version of the program as Haxe.

use super::program::{Class, METHODS, Program, Type, Variable};

impl Type {
    fn name(self) -> &'static str {
        match self {
            Type::Int => "Int",
            Type::Float => "Float",
            Type::String => "String",
        }
    }

    pub fn literal(self, number: i32) -> String {
        if self == Type::String { format!("'{number}'") } else { number.to_string() }
    }
}

fn each<T>(items: impl IntoIterator<Item = T>, write: impl FnMut(T) -> String) -> String {
    items.into_iter().map(write).collect()
}

fn class((index, class): (usize, &Class)) -> String {
    let parent = each(class.parent, |parent| format!(" extends C{parent}"));
    let fields = each(&class.fields, |field| format!("\tpublic var f{}:{};\n", field.name, field.ty.name()));
    let (constructor, kind) = if index == 0 { ("\tpublic function new() {}\n", "public") } else { ("", "override") };
    let methods = each(class.methods.iter().enumerate(), |(method, result)| {
        each(result, |result| format!("\t{kind} function m{method}() return {result};\n"))
    });
    format!("@:keep class C{index}{parent} {{\n{fields}{constructor}{methods}}}\n")
}

/// `main` is the first version's throughout, and so is old code that calls new.
pub fn of(program: &Program, step: &str, versions: usize) -> String {
    let classes = each(program.classes.iter().enumerate(), class);
    let statics = each(&program.statics, |&Variable { name, ty, initial }| {
        format!("\tpublic static var s{name}:{} = {};\n", ty.name(), ty.literal(initial))
    });
    let constructors = each(&program.constructors, |name| format!("T{name}{}; ", ["", "(n:Int)"][name % 2]));
    let cases = each(&program.constructors, |name| match name % 2 {
        0 => format!("case T{name}: {name}; "),
        _ => format!("case T{name}(n): n; "),
    });
    let neighbours = each(0..program.neighbours, |index| format!("spare = () -> {index}; "));
    let calls = each(0..METHODS, |method| format!("object.m{method}(), "));
    let increment = program.increment;
    format!(
        "{classes}@:keep class State {{\n{statics}}}
enum Token {{ {constructors}}}
class Main {{
	static var objects:Array<C0> = [];
	static var tokens:Array<Token> = [];
	static var counters:Array<() -> Int> = [];
	static var spare:() -> Int;
	static function show(what:String, value:Dynamic) Sys.println(what + ' = ' + Std.string(value));
	static function nameOf(token:Token) return switch (token) {{ {cases}}}
	static function counter() {{ var count = 0; {neighbours}return () -> count += {increment}; }}
	static function step() {{\n{step}\t}}
	static function main() {{
		for (version in 1...{versions} + 1) {{
			step();
			for (object in objects) show('methods', [{calls}].join(' '));
			for (counter in counters) show('count', counter());
			reload(@:privateAccess ('v' + (version + 1) + '.hl').toUtf8());
		}}
	}}
	@:hlNative('std', 'sys_check_reload') static function reload(file:hl.Bytes) return false;
}}
"
    )
}
