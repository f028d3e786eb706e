//! Statements that write to memory. Every side effect is sequenced against whatever may alias it.

use super::writer::{Procedure, SIZE, Writer};
use crate::vendor;

const DEEPEST_BLOCK: usize = 4;

impl Writer<'_> {
    pub fn statements(&mut self, count: usize) {
        for _ in 0..count {
            self.statement();
        }
    }

    pub fn statement(&mut self) {
        self.budget = self.budget.saturating_sub(1);
        let may_nest = self.budget > 0 && self.scope.block_depth < DEEPEST_BLOCK;
        let may_loop = self.scope.loop_depth < self.deepest_loop;
        match self.kind(28, self.style.rare_statements) {
            0..=4 if may_nest && may_loop => self.any_loop(),
            5..=7 if may_nest => self.branch(),
            8 if may_loop => self.array_sweep(),
            9 | 10 if self.scope.block_depth > 0 => self.jump(),
            9..=13 => self.declaration(),
            14 | 15 if may_loop && !self.callees.procedures.is_empty() => {
                self.call(self.random.pick(&self.callees.procedures))
            }
            16 => self.nested_side_effect(),
            17 => self.block_operation(),
            25 | 26 if !self.scope.copies.is_empty() => self.bulk_copy(),
            27 if self.style.plan.calls_vendor => self.vendor_call(),
            18 if !self.scope.pairs.is_empty() => self.pair_assignment(),
            19 if !self.scope.cursors.is_empty() => self.cursor_move(),
            20 if !self.scope.free_indices.is_empty() => self.index_assignment(),
            21 if self.random.one_in(2) => {
                self.line(format!("std::swap({}, {});", self.place(), self.place()))
            }
            22 | 23 if !self.scope.actions.is_empty() => self.action(),
            24 if may_loop => self.algorithm(),
            _ => self.assignment(),
        }
    }

    /// Arguments for a procedure. Its references and pointers may alias in any way.
    pub fn procedure_arguments(&self) -> String {
        let first = self.place();
        let second = if self.random.one_in(4) { first.clone() } else { self.place() };
        let (output, input) = (self.array(true).pointer, self.array(false).pointer);
        format!("{}, {first}, {second}, {output}, {input}, n", self.value())
    }

    pub fn call(&mut self, procedure: &Procedure) {
        let depth =
            if procedure.recursive { format!(", {}", self.random.between(1, 3)) } else { String::new() };
        let items = procedure.container.map_or(String::new(), |ty| format!(", {}", self.container_for(ty)));
        let call = format!("{}({}{items}{depth})", procedure.name, self.procedure_arguments());
        if procedure.returns_value && !self.random.one_in(5) {
            self.line(format!("{} = tanh(0.3 * {call});", self.place()));
        } else {
            self.line(format!("{call};"));
        }
    }

    /// The target is a parameter, as a call may change which element another place stands for.
    pub fn action(&mut self) {
        let actions = &self.scope.actions;
        let action =
            if self.random.one_in(2) { &actions[actions.len() - 1] } else { self.random.pick(actions) };
        let target = self.random.pick(&self.scope.scalars[..2]);
        self.line(action.replace('#', target).replace('$', &self.value()));
    }

    pub fn vendor_call(&mut self) {
        self.line(vendor::statement(self.random, &self.place(), [self.unit(), self.unit()]));
    }

    fn assignment(&mut self) {
        let target = match self.random.below(12) {
            0 => format!("larger({}, {})", self.place(), self.place()),
            1 => format!("({} ? {} : {})", self.condition(), self.place(), self.place()),
            _ => self.place(),
        };
        self.line(format!("{target} {};", self.update()));
    }

    /// An assignment operator and its right side.
    fn update(&self) -> String {
        match self.random.below(8) {
            0 | 1 => format!("+= {}", self.unit()),
            2 => format!("-= {}", self.unit()),
            3 => format!("*= {}", self.unit()),
            4 => format!("/= {}", self.divisor()),
            5 if self.random.one_in(2) => format!("= {}", self.constant()),
            _ => format!("= {}", self.value()),
        }
    }

    fn nested_side_effect(&mut self) {
        let (inner, outer, update) = (self.place(), self.place(), self.update());
        // Nothing can alias a new variable.
        let name = self.fresh("t");
        let initial = match self.random.below(7) {
            0 => format!("({inner} {update}, {})", self.value()),
            1 => format!("{inner}++ * {}", self.constant()),
            2 => format!("--{inner} * {}", self.constant()),
            3 => format!("{} ? ({inner} {update}) : ({outer} {})", self.condition(), self.update()),
            4 => format!("{outer} = {inner} = {}", self.value()),
            5 => format!("({inner} {update}) * {}", self.constant()),
            _ => {
                let (first, logic) = (self.condition(), self.random.pick(&["&&", "||"]));
                let test = format!("{first} {logic} ({inner} {update}) > 0.1 * {}", self.constant());
                format!("({test}) ? {} : {}", self.read(), self.unit())
            }
        };
        self.line(format!("real {name} = {initial};"));
        self.scope.scalars.push(name);
    }

    fn block_operation(&mut self) {
        let count = self.random.between(1, SIZE - 1);
        let part = |pointer: String| format!("{pointer} + {}", self.random.between(0, SIZE - count));
        let (to, from) = (part(self.array(true).pointer), part(self.array(false).pointer));
        if self.random.one_in(4) {
            self.line(format!("std::memset({to}, 0, {count} * sizeof(real));"));
        } else {
            self.line(format!("std::memmove({to}, {from}, {count} * sizeof(real));"));
        }
    }

    pub fn cursor_move(&mut self) {
        let cursors = self.random.pick(&self.scope.cursors);
        let [first, second] = &cursors.names;
        let target = || self.random.pick(&cursors.targets);
        let line = match self.random.below(4) {
            0 => format!("std::swap({first}, {second});"),
            1 => format!("{{ real* held = {first}; {first} = {second}; {second} = held; }}"),
            2 => format!("{first} = {} ? {} : {second};", self.condition(), target()),
            _ => format!("{second} = {};", target()),
        };
        self.line(line);
    }

    fn index_assignment(&mut self) {
        let name = self.random.pick(&self.scope.free_indices);
        self.line(format!("{name} = {} ? ({name} + 1) % {SIZE} : {};", self.condition(), self.index()));
    }
}
