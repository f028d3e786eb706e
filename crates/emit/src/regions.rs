//! Branches and loops. Their results and carried values become variables, and a variable is used again
//! when the value in it is no longer needed.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::expression::{Expr, Form, Precedence};
use crate::function::Writer;
use crate::placement::Placement;

pub(crate) struct Variable {
    expr: Expr,
    /// The IR's name for what it holds.
    stands_for: Option<Name>,
}

/// What one block may do with variables.
#[derive(Default)]
pub(crate) struct Scope {
    /// The variables that it may overwrite, and what each holds now.
    held: FxHashMap<usize, Option<Value>>,
    /// The variable that each of its yields ends up in.
    destinations: FxHashMap<Value, usize>,
}

/// An instruction's place in its block.
struct Site<'s> {
    scope: &'s mut Scope,
    placement: &'s Placement,
    at: usize,
}

impl<'a> Writer<'a> {
    pub fn statements(&mut self, block: &'a Block, scope: &mut Scope) {
        let placement = Placement::new(block, self.values, &self.uses);
        for (at, inst) in block.insts.iter().enumerate() {
            let mut site = Site { scope, placement: &placement, at };
            let variables = match inst.op {
                Op::If => self.branch(inst, &mut site),
                Op::For { .. } | Op::Loop { .. } | Op::Team => self.repeat(inst, &mut site),
                Op::Guard => {
                    self.guard(inst);
                    continue;
                }
                _ => {
                    self.simple(inst, placement.is_inlined(at));
                    continue;
                }
            };
            for (&result, variable) in inst.results.iter().zip(variables) {
                self.put(result, variable);
                scope.held.insert(variable, Some(result));
            }
        }
    }

    fn put(&mut self, value: Value, variable: usize) {
        self.variable_of.insert(value, variable);
        self.exprs.insert(value, self.variables[variable].expr.clone());
    }

    fn new_variable(&mut self, value: Value, initial: &Expr) -> usize {
        let (name, ty) = (self.new_name(value), self.values.ty(value));
        self.lines.push(format!(
            "{} {name} = {};",
            self.speller.ty(ty),
            self.speller.coerce(initial, ty).bare()
        ));
        self.variables
            .push(Variable { expr: Expr::atom(name, ty), stands_for: self.values.name(value).cloned() });
        self.variables.len() - 1
    }

    /// Takes a variable from its block, if nothing from position `from` on needs what is in it.
    fn claim(&self, variable: usize, result: Value, site: &mut Site, from: usize) -> Option<Option<Value>> {
        let occupant = *site.scope.held.get(&variable)?;
        let is_needed = occupant.is_some_and(|value| {
            self.variable_of.get(&value) == Some(&variable) && site.placement.is_used_from(value, from)
        });
        let names_differ = self.variables[variable]
            .stands_for
            .as_ref()
            .zip(self.values.name(result))
            .is_some_and(|(own, wanted)| own != wanted);
        let is_destination = site.scope.destinations.get(&result) == Some(&variable);
        if is_needed || (names_differ && !is_destination) { None } else { site.scope.held.remove(&variable) }
    }

    fn branch(&mut self, inst: &'a Inst, site: &mut Site) -> Vec<usize> {
        let mut held = Vec::new();
        for (index, &result) in inst.results.iter().enumerate() {
            let yields = [inst.blocks[1].yields[index], inst.blocks[0].yields[index]];
            let candidates: Vec<usize> = yields
                .iter()
                .filter_map(|value| self.variable_of.get(value))
                .chain(site.scope.destinations.get(&result))
                .copied()
                .collect();
            let reused = candidates
                .into_iter()
                .find_map(|variable| Some((variable, self.claim(variable, result, site, site.at + 1)?)));
            held.push(reused.unwrap_or_else(|| {
                let known = yields
                    .into_iter()
                    .find(|value| self.values.is_constant(*value) || self.exprs.contains_key(value));
                let initial = known.map_or_else(
                    || self.speller.constant(&Const::Undefined, self.values.ty(result)),
                    |value| self.expr(value),
                );
                (self.new_variable(result, &initial), known)
            }));
        }
        let [then, otherwise] = [&inst.blocks[0], &inst.blocks[1]].map(|arm| {
            let outer = (std::mem::take(&mut self.lines), self.names.open_scope());
            self.body(arm, &arm.yields, &held, None);
            self.names.close_scope(outer.1);
            std::mem::replace(&mut self.lines, outer.0)
        });
        let condition = self.expr(inst.args[0]);
        if then.is_empty() {
            self.if_statement(&condition.prefixed('!'), otherwise, then);
        } else {
            self.if_statement(&condition, then, otherwise);
        }
        held.into_iter().map(|(variable, _)| variable).collect()
    }

    fn if_statement(&mut self, condition: &Expr, then: Vec<String>, mut otherwise: Vec<String>) {
        self.lines.push(format!("if ({}) {{", condition.text));
        self.lines.extend(then);
        if is_one_if_statement(&otherwise) {
            otherwise[0].insert_str(0, "} else ");
            return self.lines.append(&mut otherwise);
        }
        if !otherwise.is_empty() {
            self.lines.push("} else {".into());
            self.lines.extend(otherwise);
        }
        self.lines.push("}".into());
    }

    fn repeat(&mut self, inst: &'a Inst, site: &mut Site) -> Vec<usize> {
        let mut uses: FxHashMap<Value, usize> = FxHashMap::default();
        inst.for_each_use(&mut |value| *uses.entry(value).or_default() += 1);
        let mut held = Vec::new();
        for ((&initial, &carried), &result) in inst.initial().iter().zip(inst.carried()).zip(&inst.results) {
            let own = self.variable_of.get(&initial).copied().filter(|_| uses[&initial] == 1);
            let destination = site.scope.destinations.get(&result).copied();
            let variable =
                if let Some(own) = own.filter(|&own| self.claim(own, result, site, site.at + 1).is_some()) {
                    own
                } else if let Some(destination) = destination
                    .filter(|&destination| self.claim(destination, result, site, site.at).is_some())
                {
                    self.assign(destination, &self.expr(initial));
                    destination
                } else {
                    self.new_variable(carried, &self.expr(initial))
                };
            self.put(carried, variable);
            held.push((variable, Some(carried)));
        }

        let (body, scope) = (&inst.blocks[0], self.names.open_scope());
        if inst.is_team() {
            let sums: Vec<String> =
                held.iter().map(|&(variable, _)| self.variables[variable].expr.text.clone()).collect();
            self.team(inst, &sums, |this| this.body(body, &body.yields, &held, None));
            self.names.close_scope(scope);
            return held.into_iter().map(|(variable, _)| variable).collect();
        }
        let header = if let Op::For { descending, .. } = inst.op {
            self.for_header(inst, descending)
        } else {
            vec!["while (true) {".into()]
        };
        let hints = inst.op.hints();
        self.lines.extend(hints.over_lanes.then(|| "GRADSMITH_UNROLLED".into()));
        self.lines.extend(header);
        self.lines.extend(hints.keeps_order.then(|| "gradsmith::keep_order();".into()));
        self.lines.extend(hints.keeps_end.then(|| "gradsmith::keep_end();".into()));
        self.body(
            body,
            inst.yielded(body),
            &held,
            matches!(inst.op, Op::Loop { .. }).then(|| body.yields[0]),
        );
        self.lines.push("}".into());
        self.names.close_scope(scope);
        held.into_iter().map(|(variable, _)| variable).collect()
    }

    fn for_header(&mut self, inst: &Inst, descending: bool) -> Vec<String> {
        let (index, [low, high]) =
            (inst.blocks[0].params[0], [inst.args[0], inst.args[1]].map(|bound| self.expr(bound)));
        let (name, ty) = (
            self.names.declare(Some(self.values.name(index).map_or("i", AsRef::as_ref))),
            self.values.ty(index),
        );
        self.exprs.insert(index, Expr::atom(name.clone(), ty));
        let bound = |bound: &Expr| {
            if matches!(bound.form, Form::SmallInteger(_)) {
                bound.bare()
            } else {
                bound.operand(Precedence::Sum)
            }
        };
        let spelled = self.speller.ty(ty);
        let (start, end) = (bound(&low), bound(&high));
        match (&low.form, &high.form) {
            _ if !descending => {
                vec![format!("for ({spelled} {name} = {}; {name} < {end}; ++{name}) {{", low.bare())]
            }
            (Form::SmallInteger(_), Form::SmallInteger(count)) if self.speller.module.types.is_signed(ty) => {
                vec![format!("for ({spelled} {name} = {}; {name} >= {start}; --{name}) {{", count - 1)]
            }
            // Either bound may be the least value of its type, so the index never goes below one.
            _ => vec![
                format!("for ({spelled} {name} = {}; {name} > {start};) {{", high.bare()),
                format!("--{name};"),
            ],
        }
    }

    /// Writes a block that leaves `yields` in the variables of `held`, and ends its loop unless `again`.
    fn body(
        &mut self,
        block: &'a Block,
        yields: &[Value],
        held: &[(usize, Option<Value>)],
        again: Option<Value>,
    ) {
        let targets = || held.iter().map(|&(variable, _)| variable).zip(yields.iter().copied());
        let mut scope = Scope {
            held: held.iter().copied().collect(),
            destinations: targets().map(|(variable, value)| (value, variable)).collect(),
        };
        self.statements(block, &mut scope);
        let changes: Vec<(usize, Value)> = targets()
            .filter(|&(variable, value)| {
                scope.held[&variable] != Some(value) && !self.values.is_undefined(value)
            })
            .collect();
        let again = again.map(|again| {
            let (read, test) = (self.variables_read(again), self.expr(again));
            if changes.iter().any(|(variable, _)| read.contains(variable)) {
                let name = self.names.declare(Some("again"));
                self.bind(name, &test)
            } else {
                test
            }
        });
        self.assign_at_once(changes);
        self.lines.extend(again.map(|again| format!("if ({}) break;", again.prefixed('!').text)));
    }

    fn variables_read(&self, value: Value) -> FxHashSet<usize> {
        match self.inlined.get(&value) {
            Some(args) => args.iter().flat_map(|&arg| self.variables_read(arg)).collect(),
            None => self.variable_of.get(&value).copied().into_iter().collect(),
        }
    }

    /// A value that reads a variable which is assigned before it is computed first.
    fn assign_at_once(&mut self, changes: Vec<(usize, Value)>) {
        let (mut assigned, mut assignments) = (FxHashSet::default(), Vec::new());
        let reads: Vec<FxHashSet<usize>> =
            changes.iter().map(|&(_, value)| self.variables_read(value)).collect();
        let read_by_others: FxHashSet<usize> = changes
            .iter()
            .zip(&reads)
            .flat_map(|((own, _), read)| read.iter().filter(move |&other| other != own))
            .copied()
            .collect();
        let mut order: Vec<usize> = (0..changes.len()).collect();
        order.sort_by_key(|&index| read_by_others.contains(&changes[index].0));
        for index in order {
            let (variable, value) = changes[index];
            let mut expr = self.expr(value);
            if !reads[index].is_disjoint(&assigned) {
                let name = self.names.declare(Some(&format!("next_{}", self.variables[variable].expr.text)));
                expr = self.bind(name, &expr);
            }
            assigned.insert(variable);
            assignments.push((variable, expr));
        }
        assignments.iter().for_each(|(variable, expr)| self.assign(*variable, expr));
    }

    fn assign(&mut self, variable: usize, value: &Expr) {
        let target = &self.variables[variable].expr;
        if value.text != target.text {
            self.lines.push(self.speller.coerce(value, target.ty).assigned_to(&target.text));
        }
    }
}

fn is_one_if_statement(lines: &[String]) -> bool {
    let mut depth = 0;
    let ends_statement = |line: &String| {
        depth += i32::from(line.ends_with('{')) - i32::from(line.starts_with('}'));
        depth == 0
    };
    lines.first().is_some_and(|line| line.starts_with("if ("))
        && lines.iter().position(ends_statement) == Some(lines.len() - 1)
}
