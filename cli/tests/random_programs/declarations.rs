//! Declarations. Each variable is fully initialised before it enters the scope.

use crate::writer::{Array, Cursors, SIZE, Writer};

impl Writer<'_> {
    pub fn declaration(&mut self) {
        match self.random.below(13) {
            0 => self.reference(),
            1 => self.stack_array(),
            2 | 3 => self.heap_array(),
            4 | 5 => self.vector(),
            6 => self.pair(),
            7 | 8 => self.cursors(),
            9 => self.read_only_pointer(),
            10 => self.free_index(),
            11 if !self.callees.pure.is_empty() => self.indirect_call(),
            _ => self.scalar_variable(self.value()),
        }
    }

    pub fn scalar_variable(&mut self, initial: String) {
        let name = self.fresh("v");
        self.line(format!("real {name} = {initial};"));
        self.scope.scalars.push(name);
    }

    pub fn stack_array(&mut self) {
        let name = self.fresh("w");
        if self.random.one_in(3) {
            self.line(format!(
                "real {name}[{SIZE}] = {{{}, {}, {}}};",
                self.read(),
                self.unit(),
                self.read()
            ));
        } else {
            self.line(format!("real {name}[{SIZE}];"));
            self.fill(&name);
        }
        self.scope.arrays.push(Array::new(&name, true));
    }

    fn heap_array(&mut self) {
        let name = self.fresh("h");
        let (allocation, release) = if self.random.one_in(3) {
            (format!("static_cast<real*>(std::malloc({SIZE} * sizeof(real)))"), format!("std::free({name});"))
        } else {
            (format!("new real[{SIZE}]"), format!("delete[] {name};"))
        };
        self.line(format!("real* {name} = {allocation};"));
        self.fill(&name);
        self.scope.arrays.push(Array::new(&name, true));
        self.scope.releases.push(release);
    }

    /// A vector never grows once it is in scope, so pointers into it stay valid.
    fn vector(&mut self) {
        let name = self.fresh("list");
        match self.random.below(4) {
            0 => self.line(format!("std::vector<real> {name}({SIZE}, {});", self.value())),
            1 => {
                self.line(format!("std::vector<real> {name};"));
                self.for_each_element(|writer| format!("{name}.push_back({});", writer.value()));
            }
            2 if !self.scope.vectors.is_empty() => {
                self.line(format!("std::vector<real> {name} = {};", self.random.pick(&self.scope.vectors)));
            }
            _ => {
                self.line(format!("std::vector<real> {name}({SIZE});"));
                self.for_each_element(|writer| format!("{name}[e] += {};", writer.value()));
            }
        }
        self.scope.arrays.push(Array {
            name: name.clone(),
            pointer: format!("{name}.data()"),
            writable: true,
        });
        self.scope.vectors.push(name);
    }

    fn fill(&mut self, array: &str) {
        if self.random.one_in(3) {
            self.line(format!("std::memcpy({array}, {}, {SIZE} * sizeof(real));", self.array(false).pointer));
        } else {
            self.for_each_element(|writer| format!("{array}[e] = {};", writer.value()));
        }
    }

    fn for_each_element(&mut self, statement: impl FnOnce(&Self) -> String) {
        self.scope.indices.push("e".into());
        self.line(format!("for (int e = 0; e < {SIZE}; ++e) {}", statement(self)));
        self.scope.indices.pop();
    }

    fn reference(&mut self) {
        let name = self.fresh("alias");
        if self.random.one_in(2) {
            self.line(format!("real& {name} = {};", self.place()));
        } else {
            self.line(format!("real& {name} = larger({}, {});", self.place(), self.place()));
        }
        self.scope.scalars.push(name);
    }

    fn pair(&mut self) {
        let name = self.fresh("pair");
        self.line(format!("Pair {name}{{{}, {}}};", self.value(), self.read()));
        self.scope.scalars.extend([format!("{name}.first"), format!("{name}.second")]);
        self.scope.pairs.push(name);
        self.pair_assignment();
    }

    fn cursors(&mut self) {
        let targets: Vec<String> = self.arrays(true).into_iter().map(|array| array.pointer).collect();
        let names = [self.fresh("p"), self.fresh("p")];
        for name in &names {
            self.line(format!("real* {name} = {};", self.random.pick(&targets)));
            self.scope.arrays.push(Array::new(name, true));
        }
        self.scope.cursors.push(Cursors { names, targets });
    }

    /// May choose between an active and an inactive array at run time.
    fn read_only_pointer(&mut self) {
        let name = self.fresh("view");
        let (first, second) = (self.array(false).pointer, self.array(false).pointer);
        self.line(format!("const real* {name} = {} ? {first} : {second};", self.condition()));
        self.scope.arrays.push(Array::new(&name, false));
    }

    fn free_index(&mut self) {
        let name = self.fresh("k");
        self.line(format!("int {name} = {};", self.index()));
        self.scope.indices.push(name.clone());
        self.scope.free_indices.push(name);
    }

    fn indirect_call(&mut self) {
        let name = self.fresh("chosen");
        let (first, second) = (self.random.pick(&self.callees.pure), self.random.pick(&self.callees.pure));
        self.line(format!("real (*{name})(real, real) = {} ? {first} : {second};", self.condition()));
        self.scalar_variable(format!("{name}({}, {})", self.read(), self.read()));
    }
}
