//! The model: what the running program holds, and what a reload makes of that.

use std::collections::BTreeMap;
use std::fmt::Display;

use fastrand::Rng;

use super::program::{METHODS, Program, Type, Variable};

/// A number, or the text of one. Zero stands for null in a `String`.
#[derive(Clone, Copy)]
struct Value(Type, i32);

type Variables = BTreeMap<usize, Value>;

#[derive(Default)]
pub struct Heap {
    /// Each with its class.
    objects: Vec<(usize, Variables)>,
    statics: Variables,
    /// The constructor of each enum value.
    tokens: Vec<usize>,
    /// What each closure has counted up to.
    counts: Vec<i32>,
}

/// Statements, and what they print.
#[derive(Default)]
struct Step(String, String);

impl Value {
    /// A cast keeps a number as a number, and null as zero.
    fn cast(self, to: Type) -> Option<Value> {
        ((self.0 == Type::String) == (to == Type::String) || self.0 == Type::String && self.1 == 0)
            .then_some(Value(to, self.1))
    }

    fn text(self) -> String {
        if self.0 == Type::String && self.1 == 0 { "null".into() } else { self.1.to_string() }
    }
}

impl Step {
    fn show(&mut self, expression: impl Display, expected: impl Display) {
        self.0 += &format!("\t\tshow(\"{}\", {expression});\n", expression.to_string().replace('"', "'"));
        self.1 += &format!("{} = {expected}\n", expression.to_string().replace('"', "'"));
    }

    fn run(&mut self, statement: impl Display) {
        self.0 += &format!("\t\t{statement};\n");
    }

    /// Prints a variable, and perhaps sets it.
    fn visit(&mut self, place: String, value: &mut Value, random: &mut Rng) {
        self.show(&place, value.text());
        if random.bool() {
            value.1 = random.i32(1..1000);
            self.run(format_args!("{place} = {}", value.0.literal(value.1)));
        }
    }
}

/// A variable keeps its value by name, and otherwise starts as `fresh` says.
fn carry(old: &Variables, new: impl Iterator<Item = Variable>, fresh: fn(Variable) -> i32) -> Variables {
    let kept = |variable: Variable| old.get(&variable.name)?.cast(variable.ty);
    new.map(|variable| (variable.name, kept(variable).unwrap_or(Value(variable.ty, fresh(variable))))).collect()
}

impl Heap {
    /// What loading this version does.
    pub fn follow(&mut self, program: &Program) {
        for (class, fields) in &mut self.objects {
            *fields = carry(fields, program.fields(*class), |_| 0);
        }
        self.statics = carry(&self.statics, program.statics.iter().copied(), |variable| variable.initial);
    }

    /// The body of this version's `step`, which adds to the state, prints it and changes it; and what `main` then prints.
    pub fn step(&mut self, program: &Program, random: &mut Rng) -> (String, String) {
        let mut step = Step::default();
        for class in (0..program.classes.len()).filter(|_| random.u8(..3) == 0) {
            step.run(format_args!("objects.push(new C{class}())"));
            self.objects.push((class, carry(&Variables::new(), program.fields(class), |_| 0)));
        }
        self.tokens.push(program.constructors[random.usize(..program.constructors.len())]);
        step.run(format_args!("tokens.push({})", token(self.tokens[self.tokens.len() - 1])));
        self.counts.push(0);
        step.run("counters.push(counter())");

        for (index, (class, fields)) in self.objects.iter_mut().enumerate() {
            for (name, value) in fields {
                step.show(format_args!("Reflect.field(objects[{index}], 'f{name}')"), value.text());
                step.visit(format!("cast(objects[{index}], C{class}).f{name}"), value, random);
            }
            let other = random.usize(..program.classes.len());
            let is_one = program.ancestry(*class).any(|class| class == other);
            step.show(format_args!("Std.isOfType(objects[{index}], C{other})"), is_one);
        }
        self.statics.iter_mut().for_each(|(name, value)| step.visit(format!("State.s{name}"), value, random));
        for (index, &name) in self.tokens.iter().enumerate() {
            let position = program.constructors.iter().position(|&other| other == name).expect("none is removed");
            step.show(format_args!("tokens[{index}]"), token(name));
            step.show(format_args!("nameOf(tokens[{index}])"), name);
            step.show(format_args!("Type.enumIndex(tokens[{index}])"), position);
        }

        for (class, _) in &self.objects {
            let results: Vec<_> = (0..METHODS).map(|method| program.result(*class, method).to_string()).collect();
            step.1 += &format!("methods = {}\n", results.join(" "));
        }
        for count in &mut self.counts {
            *count += program.increment;
            step.1 += &format!("count = {count}\n");
        }
        (step.0, step.1)
    }
}

fn token(name: usize) -> String {
    if name % 2 == 1 { format!("T{name}({name})") } else { format!("T{name}") }
}
