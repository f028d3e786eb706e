//! The standard library's containers and algorithms.

use super::writer::{Array, SIZE, Writer};

impl Writer<'_> {
    pub fn container(&mut self) {
        match self.random.below(8) {
            0 | 1 => {
                let name = self.fresh("fixed");
                self.line(format!("std::array<real, {SIZE}> {name};"));
                self.for_each_element(|writer| format!("{name}[e] = {};", writer.value()));
                self.scope.arrays.push(Array::container(&name));
            }
            2 => {
                let name = self.fresh("owned");
                self.line(format!("auto {name} = std::make_unique<real[]>({SIZE});"));
                self.line(format!("{name}[{}] = {};", self.index(), self.value()));
                self.scope.arrays.push(Array { pointer: format!("{name}.get()"), name, writable: true });
            }
            _ => self.vector(),
        }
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
