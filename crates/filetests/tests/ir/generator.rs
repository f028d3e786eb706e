//! Writes random, well-defined IR as text, partly as lowering leaves it and partly as the passes do.

use fastrand::Rng;

/// Of every array. `%n` is at most two less, so that a stencil fits.
const LENGTH: usize = 12;

/// Arguments for the first function: its inputs, an array that it may also write to, a number and a count.
pub fn point(random: &mut Rng) -> Vec<Vec<f64>> {
    let mut numbers = |count| (0..count).map(|_| 3.0 * random.f64() - 1.5).collect();
    let mut point: Vec<Vec<f64>> = [LENGTH, LENGTH, 1].map(&mut numbers).into();
    let least = if random.u8(..4) == 0 { 0 } else { 5 };
    point.push(vec![random.usize(least..=LENGTH - 2) as f64]);
    point
}

pub fn program(random: &mut Rng) -> String {
    let (callees, writes_output) = (random.usize(..3), random.bool());
    let mut text = String::from(
        "type Pair = record { count: int, first: double, second: double }\nglobal @kept: double*\n",
    );
    for number in 0..=callees {
        let mut writer = Writer {
            random,
            number,
            callees,
            locals: String::new(),
            body: String::new(),
            names: 0,
            depth: 1,
            scope: Scope::default(),
        };
        text += &writer.function(number > 0 || writes_output);
    }
    text
}

/// The values that are at hand.
#[derive(Clone, Default)]
struct Scope {
    floats: Vec<String>,
    /// Each is a valid index.
    indexes: Vec<String>,
    /// The addresses of single numbers.
    cells: Vec<String>,
    readable: Vec<String>,
    writable: Vec<String>,
    loops: usize,
}

struct Writer<'r> {
    random: &'r mut Rng,
    /// A function calls those with higher numbers, up to `callees`.
    number: usize,
    callees: usize,
    locals: String,
    body: String,
    names: usize,
    depth: usize,
    scope: Scope,
}

/// Writes a line.
macro_rules! put {
    ($writer:ident, $($format:tt)*) => {{
        let line = format!($($format)*);
        $writer.line(&line)
    }};
}

/// Writes an instruction, and gives the name of its result.
macro_rules! value {
    ($writer:ident, $($format:tt)*) => {{
        let (operation, name) = (format!($($format)*), $writer.name());
        put!($writer, "{name}{}{operation}", if operation.starts_with(':') { "" } else { " = " });
        name
    }};
}

impl Writer<'_> {
    fn function(&mut self, writes_output: bool) -> String {
        self.scope = Scope {
            floats: vec!["%a".into()],
            indexes: vec!["%n".into()],
            readable: vec!["%x".into()],
            ..Scope::default()
        };
        if writes_output {
            self.add_array("%y");
        }
        self.cell();
        self.statements(if self.number == 0 { 2..6 } else { 1..3 });
        if self.number > 0 && self.random.bool() {
            self.recursion();
        }
        let mut result = self.float(1);
        for term in [self.scope.floats[self.scope.floats.len() - 1].clone(), self.load_cell(), self.element()]
        {
            result = value!(self, "add {result}, {term}");
        }
        for _ in 0..self.random.u8(..if self.number == 0 { 4 } else { 1 }) {
            result = self.returned_sum(&result, true);
        }
        let head = format!(
            "function @f{}(%x: double const*, %y: double*, %a: double, %n: int) -> double",
            self.number
        );
        format!("\n{head} {{\n{}{}  return {result}\n}}\n", self.locals, self.body)
    }

    fn line(&mut self, line: &str) {
        self.depth -= usize::from(line.starts_with('}'));
        self.body += &format!("{}{line}\n", "  ".repeat(self.depth));
        self.depth += usize::from(line.ends_with('{'));
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("%{}", self.names)
    }

    fn local(&mut self, ty: &str, operation: &str) -> String {
        let name = self.name();
        self.locals += &format!("  {name}: {ty}* = {operation}\n");
        name
    }

    /// Later ones are likelier, so that most of what is computed is used.
    fn pick(&mut self, among: fn(&Scope) -> &Vec<String>) -> String {
        let all = among(&self.scope);
        all[self.random.usize(..all.len()).max(self.random.usize(..all.len()))].clone()
    }

    fn one_of(&mut self, words: &[&'static str]) -> &'static str {
        words[self.random.usize(..words.len())]
    }

    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.scope.clone();
        let written = write(self);
        self.scope = outer;
        written
    }

    /// The body of a loop.
    fn iteration<T>(&mut self, index: &str, write: impl FnOnce(&mut Self) -> T) -> T {
        self.nested(|this| {
            this.scope.loops += 1;
            this.scope.indexes.push(index.into());
            write(this)
        })
    }

    fn add_array(&mut self, array: &str) {
        self.scope.readable.push(array.into());
        self.scope.writable.push(array.into());
    }

    fn index(&mut self) -> String {
        let index = self.pick(|scope| &scope.indexes);
        match self.random.u8(..6) {
            0 => self.random.usize(..LENGTH).to_string(),
            1 => value!(self, "sub {}, {index}", LENGTH - 1),
            2 => {
                let (operation, other) =
                    (self.one_of(&["add", "mul", "xor"]), self.pick(|scope| &scope.indexes));
                let mixed = value!(self, "{operation} {index}, {other}");
                value!(self, "rem {mixed}, {LENGTH}")
            }
            _ => index,
        }
    }

    fn element_at(&mut self, array: &str, index: &str) -> String {
        let address = value!(self, "index {array}, {index}");
        value!(self, "load {address}")
    }

    fn store_at(&mut self, array: &str, index: &str, stored: &str) {
        let address = value!(self, "index {array}, {index}");
        put!(self, "store {address}, {stored}");
    }

    fn element(&mut self) -> String {
        let (array, index) = (self.pick(|scope| &scope.readable), self.index());
        self.element_at(&array, &index)
    }

    fn load_cell(&mut self) -> String {
        value!(self, "load {}", self.pick(|scope| &scope.cells))
    }

    fn float(&mut self, depth: u8) -> String {
        if depth == 0 {
            return match self.random.u8(..5) {
                0 | 1 => self.pick(|scope| &scope.floats),
                2 if !self.scope.cells.is_empty() => self.load_cell(),
                _ => self.element(),
            };
        }
        let first = self.float(depth - 1);
        match self.random.u8(..12) {
            0..=4 => value!(
                self,
                "{} {first}, {}",
                self.one_of(&["add", "sub", "mul", "mul"]),
                self.float(depth - 1)
            ),
            5 | 6 => {
                value!(self, "{} {first}", self.one_of(&["sin", "cos", "tanh", "atan", "erf", "negate"]))
            }
            7 => value!(
                self,
                "{} {first}, {}",
                self.one_of(&["mul", "add", "div"]),
                self.one_of(&["0.5", "-1.0", "1.0", "1.75"])
            ),
            8 => {
                let square = value!(self, "mul {first}, {first}");
                let positive = value!(self, "add {square}, 1.25");
                match self.one_of(&["div", "log", "sqrt", "pow"]) {
                    "div" => value!(self, "div {}, {positive}", self.float(0)),
                    "pow" => value!(self, "pow {positive}, -0.75"),
                    function => value!(self, "{function} {positive}"),
                }
            }
            9 => value!(self, "{} {first}, {}", self.one_of(&["fmax", "fmin"]), self.float(0)),
            10 => value!(self, "select {}, {first}, {}", self.condition(), self.float(0)),
            _ => {
                let count = value!(self, ": double = convert {}", self.pick(|scope| &scope.indexes));
                let factor = value!(self, "mul {count}, 0.125");
                value!(self, "mul {first}, {factor}")
            }
        }
    }

    /// One that stays small however often it is fed back.
    fn bounded(&mut self) -> String {
        let depth = self.random.u8(1..3);
        value!(self, "{} {}", self.one_of(&["sin", "tanh", "atan"]), self.float(depth))
    }

    fn condition(&mut self) -> String {
        let comparison = self.one_of(&["lt", "le", "gt", "ge"]);
        match self.random.u8(..5) {
            0 => value!(
                self,
                "{} {}, {}",
                self.one_of(&["eq", "ne", "lt"]),
                self.pick(|scope| &scope.indexes),
                self.index()
            ),
            1 => value!(self, "{} {}, {}", self.one_of(&["and", "or"]), self.condition(), self.condition()),
            _ => value!(self, "{comparison} {}, {}", self.float(0), self.one_of(&["0.1", "-0.3", "0.6"])),
        }
    }

    fn bound(&mut self) -> &'static str {
        self.one_of(if self.scope.loops == 0 { &["%n", "%n", "3", "9"] } else { &["%n", "2", "3"] })
    }

    /// With what follows it, up to the index.
    fn loop_word(&mut self, word: &str) -> String {
        let has_checkpoints = self.scope.loops == 0 && self.random.u8(..5) == 0;
        format!("{word}{}", if has_checkpoints { "(checkpoints)" } else { "" })
    }

    fn statements(&mut self, count: std::ops::Range<usize>) {
        for _ in 0..self.random.usize(count) {
            let may_nest = self.depth < 4 && self.scope.loops < 2;
            match self.random.u8(..if may_nest { 24 } else { 8 }) {
                0 => {
                    let float = self.bounded();
                    self.scope.floats.push(float);
                }
                1 => self.cell(),
                2 | 3 => put!(self, "store {}, {}", self.pick(|scope| &scope.cells), self.bounded()),
                4..=6 => self.overwrite(),
                7 => self.choose_pointer(),
                8 | 9 => self.branch(),
                10 | 11 => self.counted_loop(),
                12 | 13 => self.lowered_loop(),
                14 => self.local_array(),
                15 => self.heap_block(),
                16 => self.sum(),
                17 => self.stencil_steps(),
                18 => self.search(),
                19 => self.copy(),
                20 if self.number == 0 && self.depth == 1 => self.team(),
                _ if self.number < self.callees => self.call(),
                _ => self.sum(),
            }
        }
    }

    fn cell(&mut self) {
        let initial = self.float(1);
        let cell = match self.random.u8(..12) {
            0 => "@kept".into(),
            1..=3 => value!(self, "field({}) {}", self.random.u8(1..3), self.local("Pair", "local")),
            _ => self.local("double", "local"),
        };
        put!(self, "store {cell}, {initial}");
        self.scope.cells.push(cell);
    }

    fn some_writable(&mut self) -> String {
        if self.scope.writable.is_empty() {
            self.local_array();
        }
        self.pick(|scope| &scope.writable)
    }

    fn overwrite(&mut self) {
        let (array, index, mut stored) = (self.some_writable(), self.index(), self.bounded());
        if self.random.bool() {
            stored = value!(
                self,
                "{} {}, {stored}",
                self.one_of(&["add", "mul"]),
                self.element_at(&array, &index)
            );
        }
        self.store_at(&array, &index, &stored);
    }

    fn choose_pointer(&mut self) {
        let (one, other, condition) = (self.some_writable(), self.some_writable(), self.condition());
        let chosen = value!(self, "select {condition}, {one}, {other}");
        if self.random.bool() {
            return self.add_array(&chosen);
        }
        let cell = value!(self, "index {chosen}, {}", self.index());
        self.scope.cells.push(cell);
    }

    fn fill(&mut self, array: &str) {
        let index = self.name();
        put!(self, "for {index} in 0..{LENGTH} {{");
        self.iteration(&index, |this| {
            let depth = this.random.u8(..2);
            let stored = this.float(depth);
            this.store_at(array, &index, &stored)
        });
        self.line("}");
        self.add_array(array);
    }

    fn local_array(&mut self) {
        let array = value!(self, "decay {}", self.local(&format!("[{LENGTH} x double]"), "local"));
        self.fill(&array);
    }

    fn heap_block(&mut self) {
        let allocator = self.one_of(&["malloc", "new_array"]);
        let block = value!(self, "allocate({allocator}) {}", 8 * LENGTH);
        let array = value!(self, ": double* = convert {block}");
        let kept = self.nested(|this| {
            this.fill(&array);
            this.statements(1..3);
            this.float(1)
        });
        put!(self, "free({allocator}) {block}");
        self.scope.floats.push(kept);
    }

    fn copy(&mut self) {
        let to = value!(self, ": void* = convert {}", self.some_writable());
        let bytes = 8 * self.random.usize(1..=LENGTH);
        if self.random.u8(..3) == 0 {
            return put!(self, "fill_bytes {to}, 0, {bytes}");
        }
        let from = value!(self, ": void const* = convert {}", self.pick(|scope| &scope.readable));
        put!(self, "move_bytes {to}, {from}, {bytes}");
    }

    fn branch(&mut self) {
        let result = value!(self, "if {} {{", self.condition());
        for ending in ["} else {", "}"] {
            self.nested(|this| {
                this.statements(0..3);
                put!(this, "yield {}", this.float(1));
            });
            self.line(ending);
        }
        self.scope.floats.push(result);
    }

    fn counted_loop(&mut self) {
        let (index, carried, initial) = (self.name(), self.name(), self.float(0));
        let word = if self.random.u8(..4) == 0 { "for_descending".into() } else { self.loop_word("for") };
        let result = value!(
            self,
            "{word} {index} in {}..{} carrying {carried} = {initial} {{",
            self.one_of(&["0", "0", "1"]),
            self.bound()
        );
        self.iteration(&index, |this| {
            this.scope.floats.push(carried.clone());
            this.statements(1..3);
            let next = value!(this, "{} {carried}, {}", this.one_of(&["add", "mul"]), this.bounded());
            put!(this, "yield {next}");
        });
        self.line("}");
        self.scope.floats.push(result);
    }

    /// As lowering writes a `for` or a `while`, whose test may also look at the numbers.
    fn lowered_loop(&mut self) {
        let (counter, bound) = (self.local("int", "local"), self.bound());
        let is_downward = self.random.u8(..4) == 0;
        put!(self, "store {counter}, {}", if is_downward { bound } else { "0" });
        put!(self, "{} {{", self.loop_word("loop"));
        let index = value!(self, "load {counter}");
        let mut goes_on =
            if is_downward { value!(self, "gt {index}, 0") } else { value!(self, "lt {index}, {bound}") };
        if self.random.u8(..3) == 0 {
            goes_on = value!(self, "and {goes_on}, {}", self.condition());
        }
        put!(self, "if {goes_on} {{");
        self.iteration(&index, |this| this.statements(1..4));
        let next = if is_downward {
            value!(self, "sub {index}, 1")
        } else {
            value!(self, "add {index}, {}", self.one_of(&["1", "1", "2"]))
        };
        put!(self, "store {counter}, {next}");
        self.line("}");
        put!(self, "yield {goes_on}");
        self.line("}");
    }

    /// Of a function of an element and its neighbours.
    fn neighbourhood(&mut self, array: &str, index: &str) -> String {
        let mut term = self.element_at(array, index);
        for offset in 1..=self.random.u8(..3) {
            let shifted = value!(self, "add {index}, {offset}");
            term = value!(
                self,
                "{} {term}, {}",
                self.one_of(&["add", "sub", "mul"]),
                self.element_at(array, &shifted)
            );
        }
        let scaled = value!(self, "mul {term}, {}", self.pick(|scope| &scope.floats));
        value!(self, "{} {scaled}", self.one_of(&["sin", "tanh", "cos"]))
    }

    fn sum(&mut self) {
        let (index, sum, array) = (self.name(), self.name(), self.pick(|scope| &scope.readable));
        let total = value!(self, "for {index} in 0..%n carrying {sum} = 0.0 {{");
        let next = value!(self, "add {sum}, {}", self.neighbourhood(&array, &index));
        put!(self, "yield {next}");
        self.line("}");
        self.scope.floats.push(total);
    }

    /// What depends on `earlier` only linearly, so that no residual needs either.
    fn returned_sum(&mut self, earlier: &str, may_nest: bool) -> String {
        if self.random.u8(..5) == 0 {
            let total = value!(self, "if {} {{", self.condition());
            let inner = self.nested(|this| this.returned_sum(earlier, may_nest));
            put!(self, "yield {inner}");
            self.line("} else {");
            put!(self, "yield {earlier}");
            self.line("}");
            return total;
        }
        let (index, sum, array) = (self.name(), self.name(), self.pick(|scope| &scope.readable));
        let goes_on = self.random.bool();
        let total = value!(
            self,
            "for {index} in 0..%n carrying {sum} = {} {{",
            if goes_on { earlier } else { "0.0" }
        );
        let added =
            value!(self, "{} {sum}, {}", self.one_of(&["add", "sub"]), self.neighbourhood(&array, &index));
        let next = match self.random.u8(..8) {
            0 => value!(self, "mul {added}, 0.5"),
            1 => value!(self, "add {added}, {earlier}"),
            2 => value!(self, "select {}, {added}, {sum}", self.condition()),
            3 => value!(self, "select {}, {added}, 0.0", self.condition()),
            4 | 5 if may_nest => self.nested(|this| this.returned_sum(&added, false)),
            _ => added,
        };
        put!(self, "yield {next}");
        self.line("}");
        if goes_on { total } else { value!(self, "add {total}, {earlier}") }
    }

    /// Two arrays take turns as the source and the target. They may be the same.
    fn stencil_steps(&mut self) {
        let first = self.some_writable();
        if self.random.u8(..4) > 0 {
            self.local_array();
        }
        let second = self.scope.writable[self.scope.writable.len() - 1].clone();
        let [step, index, from, to, last, other] = [(); 6].map(|()| self.name());
        put!(
            self,
            "{last}, {other} = {} {step} in 0..{} carrying {from} = {first}, {to} = {second} {{",
            self.loop_word("for"),
            self.bound()
        );
        put!(self, "for {index} in 0..%n {{");
        let (stored, middle) = (self.neighbourhood(&from, &index), value!(self, "add {index}, 1"));
        self.store_at(&to, &middle, &stored);
        self.line("}");
        put!(self, "yield {to}, {from}");
        self.line("}");
        self.add_array(&last);
    }

    fn search(&mut self) {
        let (index, best, array, initial) =
            (self.name(), self.name(), self.pick(|scope| &scope.readable), self.float(0));
        let found = value!(self, "for {index} in 0..%n carrying {best} = {initial} {{");
        let candidate = self.element_at(&array, &index);
        let is_better = value!(self, "{} {candidate}, {best}", self.one_of(&["gt", "lt", "ge"]));
        let next = value!(self, "select {is_better}, {candidate}, {best}");
        put!(self, "yield {next}");
        self.line("}");
        self.scope.floats.push(found);
    }

    fn team(&mut self) {
        let (threads, thread, sum) = (value!(self, "team_size 0:long"), self.name(), self.name());
        let total = value!(self, "team {thread} in {threads} carrying {sum} = 0.0 {{");
        self.iteration(&thread, |this| {
            let next = value!(this, "add {sum}, {}", this.bounded());
            put!(this, "yield {next}");
        });
        self.line("}");
        self.scope.floats.push(total);
    }

    fn call(&mut self) {
        let callee = self.random.usize(self.number + 1..=self.callees);
        let (written, read, float) =
            (self.some_writable(), self.pick(|scope| &scope.readable), self.float(0));
        let count = if self.scope.loops == 0 { "%n" } else { "2" };
        let result = value!(self, "call @f{callee}({read}, {written}, {float}, {count})");
        let bounded = value!(self, "sin {result}");
        self.scope.floats.push(bounded);
    }

    fn recursion(&mut self) {
        let goes_on = value!(self, "gt %n, 1");
        let result = value!(self, "if {goes_on} {{");
        self.nested(|this| {
            let (half, float, written) = (value!(this, "div %n, 2"), this.bounded(), this.some_writable());
            let inner = value!(this, "call @f{}(%x, {written}, {float}, {half})", this.number);
            let scaled = value!(this, "mul {inner}, {}", this.bounded());
            put!(this, "yield {scaled}");
        });
        self.line("} else {");
        self.line("yield %a");
        self.line("}");
        self.scope.floats.push(result);
    }
}
