//! The standard library's containers and algorithms.

use super::writer::{Array, SIZE, Writer};

impl Writer<'_> {
    pub fn container(&mut self) {
        match self.random.below(11) {
            0 | 1 => _ = self.fixed_array(),
            8 => self.nested_container(),
            9 => self.wrapper(),
            10 if self.random.one_in(2) => self.linked_container(),
            10 => self.valarray(),
            2 => {
                let name = self.fresh("owned");
                self.line(format!("auto {name} = std::make_unique<real[]>({SIZE});"));
                self.line(format!("{name}[{}] = {};", self.index(), self.value()));
                self.scope.arrays.push(Array { pointer: format!("{name}.get()"), name, writable: true });
            }
            _ => self.vector(),
        }
    }

    /// An argument for a parameter of this type.
    pub fn container_for(&mut self, parameter: &str) -> String {
        if parameter.contains("array") {
            return self.fixed_array();
        }
        if self.scope.vectors.is_empty() {
            self.vector();
        }
        self.random.pick(&self.scope.vectors).clone()
    }

    fn fixed_array(&mut self) -> String {
        let name = self.fresh("fixed");
        self.line(format!("std::array<real, {SIZE}> {name};"));
        self.for_each_element(|writer| format!("{name}[e] = {};", writer.value()));
        self.scope.arrays.push(Array::container(&name));
        name
    }

    /// Its rows have one size, so assigning one to another moves no element.
    fn nested_container(&mut self) {
        let name = self.fresh("rows");
        self.line(if self.random.one_in(2) {
            format!("std::vector<std::vector<real>> {name}(2, std::vector<real>(3));")
        } else {
            format!("std::array<std::array<real, 3>, 2> {name};")
        });
        self.for_each_element(|writer| format!("{name}[e % 2][e % 3] = {};", writer.value()));
        self.scope.indexed.push(format!("{name}[(@) % 2][(@) % 3]"));
        self.scope.actions.extend([format!("{name}[0] = {name}[1];"), format!("{name}[0].swap({name}[1]);")]);
        self.action();
    }

    fn wrapper(&mut self) {
        let (name, one, other) = (self.fresh("held"), self.value(), self.read());
        if self.random.one_in(2) {
            self.line(format!("std::tuple<real, int, real> {name}(real({one}), n, {other});"));
            self.scope.scalars.extend([0, 2].map(|part| format!("std::get<{part}>({name})")));
        } else {
            self.line(format!("std::optional<real> {name};"));
            self.line(format!("if ({}) {name} = real({one});", self.condition()));
            self.line(format!("{name} = {name}.value_or({other});"));
            self.scope.scalars.push(format!("(*{name})"));
        }
    }

    /// No node is removed once it is in scope. A map is read with `at`, which unlike `[]` has no side effect.
    fn linked_container(&mut self) {
        let name = self.fresh("nodes");
        if self.random.one_in(2) {
            self.line(format!("std::map<int, real> {name};"));
            self.for_each_element(|writer| format!("{name}[(5 * e + 2) % {SIZE}] = {};", writer.value()));
            self.scope.indexed.push(format!("{name}.at(@)"));
        } else {
            self.line(format!("std::list<real> {name};"));
            self.for_each_element(|writer| format!("{name}.push_front({});", writer.value()));
            self.scope.scalars.extend([format!("{name}.front()"), format!("{name}.back()")]);
            self.scope.actions.push(format!("{name}.push_back($);"));
        }
    }

    fn valarray(&mut self) {
        let name = self.fresh("values");
        self.line(format!("std::valarray<real> {name}({}, {SIZE});", self.array(false).pointer));
        self.scope.actions.push(format!("{name} *= real(cos($));"));
        self.action();
        self.scope.arrays.push(Array { pointer: format!("(&{name}[0])"), name, writable: true });
    }

    /// A vector never outgrows its storage once it is in scope, so pointers into it stay valid.
    fn vector(&mut self) {
        let name = self.fresh("list");
        match self.random.below(6) {
            0 | 1 => self.line(format!("std::vector<real> {name}({SIZE}, {});", self.value())),
            2 => {
                self.line(format!("std::vector<real> {name};"));
                self.for_each_element(|writer| format!("{name}.push_back({});", writer.value()));
            }
            3 | 4 if !self.scope.vectors.is_empty() => {
                self.line(format!("std::vector<real> {name} = {};", self.random.pick(&self.scope.vectors)));
            }
            3 => {
                let from = self.array(false).pointer;
                self.line(format!("std::vector<real> {name}({from}, {from} + {SIZE});"));
            }
            _ => {
                self.line(format!("std::vector<real> {name}({SIZE});"));
                self.for_each_element(|writer| format!("{name}[e] += {};", writer.value()));
            }
        }
        let shrinking =
            self.random.pick(&["pop_back()", "resize(5)", "erase(%.begin() + 1)"]).replace('%', &name);
        self.scope.actions.push(format!("{{ const real y = $; {name}.{shrinking}; {name}.push_back(y); }}"));
        self.scope.actions.extend(self.scope.vectors.last().map(|other| format!("{other} = {name};")));
        self.scope.arrays.push(Array::container(&name));
        self.scope.vectors.push(name);
    }

    pub fn algorithm(&mut self) {
        let (to, from, other) =
            (self.array(true).pointer, self.array(false).pointer, self.array(false).pointer);
        let (count, place) = (self.bound(), self.place());
        let line = match self.random.below(7) {
            0 => format!("std::fill({to}, {to} + {count}, real({}));", self.value()),
            1 => format!("std::reverse({to}, {to} + {count});"),
            2 => format!("std::copy({from} + 1, {from} + {count}, {to});"),
            3 => format!("{place} = sin(std::accumulate({from}, {from} + {count}, real({})));", self.read()),
            4 => format!("{place} = sin(std::inner_product({from}, {from} + {count}, {other}, real(0)));"),
            5 => format!("{place} = *std::max_element({from}, {from} + {count});"),
            _ => format!(
                "std::transform({from}, {from} + {count}, {to}, [&](real y) {{ return sin(y * {}); }});",
                self.read()
            ),
        };
        self.line(line);
    }
}
