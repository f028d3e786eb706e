//! Memory from `new` and `malloc`, which may be replaced or grown before it enters the scope.

use super::writer::{Array, SIZE, Writer};

impl Writer<'_> {
    pub fn heap_array(&mut self) {
        let (name, is_raw) = (self.fresh("h"), self.random.one_in(3));
        let (allocation, release) = if is_raw {
            (format!("static_cast<real*>(std::malloc({SIZE} * sizeof(real)))"), format!("std::free({name});"))
        } else {
            (format!("new real[{SIZE}]"), format!("delete[] {name};"))
        };
        self.line(format!("real* {name} = {allocation};"));
        self.fill(&name);
        match self.random.below(6) {
            0 => self.replace_on_each_iteration(&name, &allocation, &release),
            // Second derivatives refuse `realloc`.
            1 | 2 if is_raw && self.style.plan.second.is_none() => {
                self.line(format!("{name}[1] *= sin({name}[2]);"));
                self.line(format!("{name} = static_cast<real*>(std::realloc({name}, 40 * sizeof(real)));"));
            }
            _ => {}
        }
        self.scope.arrays.push(Array::new(&name, true));
        self.scope.releases.push(release);
    }

    fn replace_on_each_iteration(&mut self, name: &str, allocation: &str, release: &str) {
        self.repeat(|writer| {
            writer.line(format!("real* next = {allocation};"));
            writer.for_each_element(|writer| {
                format!("next[e] = sin({name}[e] * {name}[(e + 1) % {SIZE}] + {});", writer.read())
            });
            writer.line(release);
            writer.line(format!("{name} = next;"));
        });
    }

    /// It is built, and then taken apart into a variable.
    pub fn linked_list(&mut self) {
        let (head, target) = (self.fresh("head"), self.place());
        self.line(format!("Link* {head} = nullptr;"));
        self.repeat(|writer| writer.line(format!("{head} = new Link{{{}, {head}}};", writer.value())));
        self.line(format!("while (Link* link = {head}) {{"));
        self.line(format!(
            "  {target} = sin({target} + link->value * (link->next ? link->next->value : 1));"
        ));
        self.line(format!("  {head} = link->next;"));
        self.line("  delete link;");
        self.line("}");
    }

    /// A loop with no jumps, and nothing new in scope but its index.
    fn repeat(&mut self, body: impl FnOnce(&mut Self)) {
        let i = self.fresh("i");
        self.block(format!("for (int {i} = 0; {i} < {}; ++{i})", self.bound()), |writer| {
            writer.scope.indices.push(i);
            body(writer);
        });
    }
}
