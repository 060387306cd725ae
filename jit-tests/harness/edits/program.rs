//! One version of the program, and the edits that make the next.

use fastrand::Rng;

pub const METHODS: usize = 3;
const FIELD_NAMES: usize = 8;
const STATIC_NAMES: usize = 5;
const MAX_CLASSES: usize = 6;

#[derive(Clone, Copy, PartialEq)]
pub enum Type {
    Int,
    Float,
    String,
}

/// A field or a static. Its name is a number, which no other of its kind has.
#[derive(Clone, Copy)]
pub struct Variable {
    pub name: usize,
    pub ty: Type,
    /// What a static starts as.
    pub initial: i32,
}

#[derive(Default)]
pub struct Class {
    pub parent: Option<usize>,
    pub fields: Vec<Variable>,
    /// What each method that it defines returns.
    pub methods: [Option<i32>; METHODS],
}

#[derive(Default)]
pub struct Program {
    /// The first is the ancestor of all, and has every method.
    pub classes: Vec<Class>,
    pub statics: Vec<Variable>,
    /// The enum's, by name. Those with odd names take an argument.
    pub constructors: Vec<usize>,
    /// What the closure adds to the count that it has captured.
    pub increment: i32,
    /// How many other closures come before it in its function.
    pub neighbours: usize,
}

fn variable(name: usize, random: &mut Rng) -> Variable {
    Variable { name, ty: [Type::Int, Type::Float, Type::String][random.usize(..3)], initial: random.i32(1..100) }
}

impl Program {
    pub fn new(random: &mut Rng) -> Program {
        let root = Class { methods: [Some(0); METHODS], ..Class::default() };
        let mut program = Program { classes: vec![root], constructors: vec![0, 1], increment: 1, ..Program::default() };
        (0..25).for_each(|_| program.edit(random));
        program
    }

    /// The class, then each class above it.
    pub fn ancestry(&self, class: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(class), |&class| self.classes[class].parent)
    }

    pub fn fields(&self, class: usize) -> impl Iterator<Item = Variable> {
        self.ancestry(class).flat_map(|class| self.classes[class].fields.iter().copied())
    }

    pub fn result(&self, class: usize, method: usize) -> i32 {
        self.ancestry(class).find_map(|class| self.classes[class].methods[method]).expect("the first class has it")
    }

    fn take_field(&mut self, name: usize) -> Option<Variable> {
        self.classes.iter_mut().find_map(|class| class.fields.extract_if(.., |field| field.name == name).next())
    }

    fn put_field(&mut self, class: usize, field: Variable, random: &mut Rng) {
        let fields = &mut self.classes[class].fields;
        fields.insert(random.usize(..=fields.len()), field);
    }

    pub fn edit(&mut self, random: &mut Rng) {
        let (class, field) = (random.usize(..self.classes.len()), random.usize(..FIELD_NAMES));
        match random.u8(..14) {
            // Adds a field, or moves it and perhaps changes its type.
            0..=2 => {
                self.take_field(field);
                self.put_field(class, variable(field, random), random);
            }
            3 => self.take_field(field).into_iter().for_each(|field| self.put_field(class, field, random)),
            4 => _ = self.take_field(field),
            5 => random.shuffle(&mut self.classes[class].fields),
            6 if self.classes.len() < MAX_CLASSES => {
                self.classes.push(Class { parent: Some(class), ..Class::default() })
            }
            6..=8 => {
                let is_defined = class == 0 || random.u8(..3) != 0;
                self.classes[class].methods[random.usize(..METHODS)] = is_defined.then(|| random.i32(1..1000));
            }
            9 | 10 => {
                let name = random.usize(..STATIC_NAMES);
                self.statics.retain(|other| other.name != name);
                if random.u8(..4) != 0 {
                    self.statics.insert(random.usize(..=self.statics.len()), variable(name, random));
                }
            }
            11 => self.constructors.insert(random.usize(..=self.constructors.len()), self.constructors.len()),
            12 => random.shuffle(&mut self.constructors),
            _ if random.bool() => self.increment = random.i32(1..100),
            _ => self.neighbours = random.usize(..3),
        }
    }
}
