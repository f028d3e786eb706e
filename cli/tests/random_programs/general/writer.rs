//! The state of one function body while it is written: its text, and what is in scope.

use crate::program::Plan;
use crate::random::Random;

/// Every array has at least this many elements. The variable `n` is from 3 to it.
pub const SIZE: usize = 6;

#[derive(Clone)]
pub struct Array {
    /// Takes a subscript.
    pub name: String,
    /// Gives the address of the first element.
    pub pointer: String,
    pub writable: bool,
}

impl Array {
    pub fn new(name: &str, writable: bool) -> Self {
        Self { name: name.into(), pointer: name.into(), writable }
    }

    pub fn container(name: &str) -> Self {
        Self { name: name.into(), pointer: format!("{name}.data()"), writable: true }
    }
}

/// What sets one program apart. If each had every construct, all its memory would alias and be active, and an
/// analysis would have nothing to get wrong.
#[derive(Clone, Copy)]
pub struct Style {
    pub plan: Plan,
    pub uses_global: bool,
    pub uses_global_array: bool,
    pub uses_global_twins: bool,
    pub expression_depth: usize,
    /// A bit for each kind of statement, and of declaration, that it mostly does without.
    pub rare_statements: usize,
    pub rare_declarations: usize,
}

impl Style {
    pub fn new(random: &Random, plan: Plan) -> Self {
        Self {
            plan,
            uses_global: random.one_in(4),
            uses_global_array: random.one_in(8),
            uses_global_twins: plan.has_bulk_copies && random.one_in(3),
            expression_depth: *random.pick(&[0, 0, 1, 1, 1, 2]),
            rare_statements: random.below(1 << 31),
            rare_declarations: random.below(1 << 31),
        }
    }
}

/// Two pointers that may be swapped, or aimed at any of `targets`, all of which outlive them.
#[derive(Clone)]
pub struct Cursors {
    pub names: [String; 2],
    pub targets: Vec<String>,
}

#[derive(Clone, Default)]
pub struct Scope {
    /// Writable `real` lvalues, any two of which may alias.
    pub scalars: Vec<String>,
    /// `real` values that may only be read.
    pub constants: Vec<String>,
    pub arrays: Vec<Array>,
    /// Writable `real` lvalues, in which `@` stands for any subscript. So it does in `pairs`.
    pub indexed: Vec<String>,
    /// Statements on the objects in scope, in which `#` stands for a variable and `$` for a value.
    pub actions: Vec<String>,
    /// Statements that copy between arrays of one shape, with `@` for subscripts.
    pub copies: Vec<String>,
    pub vectors: Vec<String>,
    pub pairs: Vec<String>,
    pub cursors: Vec<Cursors>,
    /// Integers that are always valid subscripts.
    pub indices: Vec<String>,
    /// The indices that statements may assign.
    pub free_indices: Vec<String>,
    /// Statements that release the heap blocks in scope, oldest first.
    pub releases: Vec<String>,
    /// How many of `releases` outlive a `break`, where one is allowed.
    pub kept_by_break: Option<usize>,
    /// How many of `releases` outlive a `continue`, where one is allowed.
    pub kept_by_continue: Option<usize>,
    /// The same for a `throw`.
    pub kept_by_throw: Option<usize>,
    pub loop_depth: usize,
    pub block_depth: usize,
}

/// The functions that a body may call.
#[derive(Default)]
pub struct Callees {
    /// Of type `real(real, real)`, with no side effect.
    pub pure: Vec<String>,
    pub procedures: Vec<Procedure>,
}

/// Takes `(real u, real& r, real& s, real* out, const real* in, int n)`, then a container if it has one, and a
/// depth if it is recursive.
pub struct Procedure {
    pub name: String,
    pub returns_value: bool,
    /// The type of its parameter `items`.
    pub container: Option<&'static str>,
    pub recursive: bool,
}

pub struct Writer<'a> {
    pub random: &'a Random,
    pub style: Style,
    pub callees: &'a Callees,
    pub scope: Scope,
    pub returns_value: bool,
    /// Loops and calls stop at this depth of loops, which bounds the running time.
    pub deepest_loop: usize,
    /// Statements left before blocks stop nesting, which bounds the compile time.
    pub budget: usize,
    text: String,
    names_taken: usize,
}

impl<'a> Writer<'a> {
    pub fn new(random: &'a Random, style: Style, callees: &'a Callees, scope: Scope) -> Self {
        let text = String::new();
        Self {
            random,
            style,
            callees,
            scope,
            returns_value: true,
            deepest_loop: 2,
            budget: 0,
            text,
            names_taken: 0,
        }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text += &"  ".repeat(self.scope.block_depth + 1);
        self.text += line.as_ref();
        self.text.push('\n');
    }

    /// One of `count` kinds, and seldom one whose bit is set in `rare`.
    pub fn kind(&self, count: usize, rare: usize) -> usize {
        loop {
            let kind = self.random.below(count);
            if rare >> kind & 1 == 0 || self.random.one_in(10) {
                return kind;
            }
        }
    }

    pub fn fresh(&mut self, stem: &str) -> String {
        self.names_taken += 1;
        format!("{stem}{}", self.names_taken)
    }

    /// Writes `head { contents }`. The block's own variables flow into an outer one, so that they matter.
    pub fn block(&mut self, head: impl AsRef<str>, contents: impl FnOnce(&mut Self)) {
        self.line(format!("{} {{", head.as_ref()).trim_start());
        let (outer, sink) = (self.scope.clone(), self.place());
        self.scope.block_depth += 1;
        contents(self);
        let terms = self.weighted_terms(&outer);
        if !terms.is_empty() {
            self.line(format!("{sink} += {} * sin({});", self.constant(), terms.join(" + ")));
        }
        self.release_all_but(outer.releases.len());
        self.scope = outer;
        self.line("}");
    }

    /// Writes the end of a function, whose result depends on most variables in scope.
    pub fn conclude(&mut self) {
        if !self.returns_value {
            return self.release_all_but(0);
        }
        let terms = self.weighted_terms(&Scope::default());
        self.line(format!("real total = {};", terms.join(" + ")));
        let elements = self.arrays(true).into_iter().map(|array| format!("{}[e]", array.name));
        let elements = elements.chain(self.scope.indexed.iter().map(|place| place.replace('@', "e")));
        let elements: Vec<String> = elements.filter(|_| !self.random.one_in(4)).collect();
        if !elements.is_empty() {
            let sum = elements.join(" - ");
            self.line(format!("for (int e = 0; e < {SIZE}; ++e) total += ({sum}) / (e + 2);"));
        }
        self.release_all_but(0);
        self.line("return total;");
    }

    pub fn release_all_but(&mut self, kept: usize) {
        for release in self.scope.releases.clone().iter().skip(kept).rev() {
            self.line(release);
        }
    }

    pub fn arrays(&self, only_writable: bool) -> Vec<Array> {
        self.scope.arrays.iter().filter(|array| array.writable || !only_writable).cloned().collect()
    }

    /// A term for each scalar and array that is in scope now and is not in `outer`.
    fn weighted_terms(&self, outer: &Scope) -> Vec<String> {
        let scalars = self.scope.scalars[outer.scalars.len()..].iter().cloned();
        let elements = self.scope.arrays[outer.arrays.len()..].iter().map(|array| self.element(array));
        let indexed = self.scope.indexed[outer.indexed.len()..].iter().map(|place| self.with_index(place));
        scalars.chain(elements).chain(indexed).map(|term| format!("{} * {term}", self.constant())).collect()
    }
}
