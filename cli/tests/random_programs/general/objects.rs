//! Structs, classes and lambdas.

use super::writer::{Array, Cursors, SIZE, Writer};

impl Writer<'_> {
    pub fn object(&mut self) {
        match self.random.below(9) {
            0 => self.pair(),
            1 => self.array_of_pairs(),
            2 | 3 => self.record(),
            4 => self.buffers(),
            5 => self.guard(),
            6 => self.filters(),
            _ => self.lambda(),
        }
    }

    pub fn pair_assignment(&mut self) {
        let pair = || self.with_index(self.random.pick(&self.scope.pairs).as_str());
        let line = match self.random.below(5) {
            0 => format!("{} += Pair{{{}, {}}};", pair(), self.unit(), self.unit()),
            1 => format!("{} = 0.5 * ({} - {} * {});", pair(), pair(), self.unit(), pair()),
            2 => format!("{} = Pair{{{}.second, {}}};", pair(), pair(), self.value()),
            3 => format!("{} = {};", pair(), pair()),
            _ => format!("{} = {}.mean();", self.place(), pair()),
        };
        self.line(line);
    }

    fn pair(&mut self) {
        let name = self.fresh("pair");
        self.line(format!("Pair {name}{{{}, {}}};", self.value(), self.read()));
        self.scope.scalars.extend([format!("{name}.first"), format!("{name}.second")]);
        if self.random.one_in(2) {
            let member = self.fresh("member");
            self.line(format!("real Pair::*{member} = {} ? &Pair::first : &Pair::second;", self.condition()));
            self.scope.scalars.push(format!("({name}.*{member})"));
        }
        self.scope.pairs.push(name);
        self.pair_assignment();
    }

    /// Its fields interleave, and one may be active while the other is not.
    fn array_of_pairs(&mut self) {
        let name = self.fresh("pairs");
        if self.random.one_in(4) {
            self.line(format!("std::vector<Pair> {name}({SIZE});"));
        } else {
            self.line(format!("Pair {name}[{SIZE}];"));
        }
        self.for_each_element(|writer| format!("{name}[e] = Pair{{{}, {}}};", writer.read(), writer.read()));
        self.scope.indexed.extend([format!("{name}[@].first"), format!("{name}[@].second")]);
        self.scope.pairs.push(format!("{name}[@]"));
    }

    fn record(&mut self) {
        let name = self.fresh("record");
        let (at, cells) = (self.random.below(SIZE), [self.read(), self.unit(), self.read()].join(", "));
        self.line(format!("Record {name}{{{at}, {{{cells}}}, {}}};", self.value()));
        self.scope.scalars.extend([format!("{name}.weight"), format!("{name}.current()")]);
        self.scope.arrays.push(Array::new(&format!("{name}.cells"), true));
        self.scope.actions.push(format!("{name}.advance();"));
        // As the bound of a loop, it is in memory that the loop may write.
        self.scope.indices.insert(0, format!("{name}.at"));
        if self.random.one_in(2) {
            let copy = self.fresh("record");
            self.line(format!("Record {copy} = {name};"));
            self.scope.arrays.push(Array::new(&format!("{copy}.cells"), true));
            self.scope.actions.extend([format!("{name} = {copy};"), format!("{copy} = {name};")]);
        }
    }

    /// They die together, so a pointer into either stays valid when they swap.
    fn buffers(&mut self) {
        let (name, copy) = (self.fresh("buffer"), self.fresh("buffer"));
        self.line(format!("Buffer {name}({});", self.array(false).pointer));
        self.scope.arrays.push(Array::container(&name));
        if self.random.one_in(2) {
            self.line(format!("Buffer {copy} = {name};"));
            self.scope.arrays.push(Array::container(&copy));
            self.scope.actions.push(format!("{name}.swap({copy});"));
        }
    }

    /// Its target is a parameter, which outlives it whatever is released first.
    fn guard(&mut self) {
        let (name, target) = (self.fresh("guard"), self.random.pick(&self.scope.scalars[..2]).clone());
        self.line(format!("ScaleOnExit {name}{{{target}, {}}};", self.value()));
    }

    fn filters(&mut self) {
        let [plain, ringing, chosen] = ["filter", "filter", "chosen"].map(|stem| self.fresh(stem));
        self.line(format!("Filter {plain}({});", self.read()));
        self.line(format!("Ringing {ringing}({});", self.read()));
        self.line(format!("Filter* {chosen} = {} ? &{plain} : &{ringing};", self.condition()));
        self.scope.scalars.extend([format!("{chosen}->state"), format!("{ringing}.last")]);
        self.scope.actions.push(format!("# = {chosen}->pass($);"));
        self.action();
    }

    fn lambda(&mut self) {
        let name = self.fresh("lambda");
        if self.random.one_in(2) {
            let (target, factor) = (self.place(), self.read());
            self.line(format!("auto {name} = [&](real y) {{ {target} = 0.5 * ({factor} + sin(y)); }};"));
            self.scope.actions.push(format!("{name}($);"));
        } else {
            let captures = format!("kept = real({}), &seen = {}", self.value(), self.place());
            let body = "kept = sin(kept * y + seen); return kept;";
            self.line(format!("auto {name} = [{captures}](real y) mutable {{ {body} }};"));
            self.scope.actions.push(format!("# = {name}($);"));
        }
        self.action();
    }

    /// Two pointers: variables, members, or elements that are also reached by a subscript.
    pub fn cursors(&mut self) {
        let targets: Vec<String> = self.arrays(true).into_iter().map(|array| array.pointer).collect();
        let [first, second] = [(); 2].map(|()| self.random.pick(&targets).clone());
        let name = self.fresh("p");
        let names = match self.random.below(4) {
            0 => {
                self.line(format!("Views {name}{{{first}, {second}}};"));
                [format!("{name}.front"), format!("{name}.back")]
            }
            1 => {
                self.line(format!("real* {name}[2] = {{{first}, {second}}};"));
                self.scope.indexed.push(format!("{name}[(@) % 2][@]"));
                [format!("{name}[0]"), format!("{name}[1]")]
            }
            _ => {
                let other = self.fresh("p");
                self.line(format!("real *{name} = {first}, *{other} = {second};"));
                [name, other]
            }
        };
        self.scope.arrays.extend(names.iter().map(|name| Array::new(name, true)));
        self.scope.cursors.push(Cursors { names, targets });
    }
}
