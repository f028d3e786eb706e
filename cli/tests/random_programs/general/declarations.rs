//! Declarations. Each variable is fully initialised before it enters the scope.

use super::writer::{Array, SIZE, Writer};

impl Writer<'_> {
    pub fn declaration(&mut self) {
        match self.kind(19, self.style.rare_declarations) {
            0 => self.reference(),
            1 => self.stack_array(),
            2 | 3 => self.heap_array(),
            4 | 5 => self.container(),
            6..=9 => self.object(),
            10 | 11 => self.cursors(),
            12 => self.read_only_pointer(),
            13 => self.free_index(),
            14 if !self.callees.pure.is_empty() => self.indirect_call(),
            15 if self.style.plan.has_bulk_copies => self.local_twins(),
            15 => self.grid(),
            16 => self.pointer_to_scalar(),
            17 if self.random.one_in(2) => self.linked_list(),
            17 => self.static_variable(),
            _ => self.scalar_variable(self.value()),
        }
    }

    /// It is set anew, so that no run depends on the one before.
    fn static_variable(&mut self) {
        let name = self.fresh("kept");
        self.line(format!("{} real {name};", self.random.pick(&["static", "thread_local"])));
        self.line(format!("{name} = {};", self.value()));
        self.scope.scalars.push(name);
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

    pub fn fill(&mut self, array: &str) {
        if self.random.one_in(3) {
            self.line(format!("std::memcpy({array}, {}, {SIZE} * sizeof(real));", self.array(false).pointer));
        } else {
            self.for_each_element(|writer| format!("{array}[e] = {};", writer.value()));
        }
    }

    pub fn for_each_element(&mut self, statement: impl FnOnce(&Self) -> String) {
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

    fn grid(&mut self) {
        let name = self.fresh("grid");
        self.line(format!(
            "real {name}[2][3] = {{{{{}, {}}}, {{{}}}}};",
            self.read(),
            self.unit(),
            self.read()
        ));
        self.scope.indexed.push(format!("{name}[(@) / 3][(@) % 3]"));
    }

    /// It moves between two places, which may be in one object.
    fn pointer_to_scalar(&mut self) {
        let (name, first, second) = (self.fresh("at"), self.place(), self.place());
        self.line(format!("real* {name} = {} ? &{first} : &{second};", self.condition()));
        self.scope.scalars.push(format!("(*{name})"));
        self.scope.actions.push(format!("{name} = &{};", self.place()));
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
