//! `goto`. A jump sets its label's flag and leaves statements as any exit does, up to the scope that holds the
//! label. That scope skips forward to the label, or repeats the code between the two. A label inside an `if`,
//! a loop or a `switch` is reached by entering that statement with the flag still set.

use std::collections::{BTreeMap, BTreeSet};

use gradsmith_ir::*;

use super::statements::{Exits, lowered_flag};
use super::{Lowered, Lowerer};
use crate::tree::{Label, Stmt};

type Labels<'a> = BTreeSet<&'a Label>;

#[derive(Default)]
pub(super) struct Jumps<'a> {
    flags: BTreeMap<&'a Label, Value>,
    /// Those whose flag may be set when the current statement starts.
    entering: Labels<'a>,
}

/// A statement of a scope, and its part in jumps.
struct Step<'a> {
    statement: &'a Stmt,
    holds: Labels<'a>,
    /// Where it jumps to, but for what a scope inside it deals with.
    seeks: Labels<'a>,
    /// So many of the following steps are known to hold no label.
    unlabelled: usize,
}

impl<'a> Step<'a> {
    fn of(statement: &'a Stmt) -> Step<'a> {
        let mut step = Step { statement, holds: Labels::new(), seeks: Labels::new(), unlabelled: 0 };
        let scopes: Vec<&[Stmt]> = match statement {
            Stmt::Label(label) => return Step { holds: [label].into(), ..step },
            Stmt::Goto(label) => return Step { seeks: [label].into(), ..step },
            Stmt::Block(inner) | Stmt::Sequence(inner) => vec![inner],
            Stmt::If { then, otherwise, .. } => {
                [then, otherwise].map(|arm| std::slice::from_ref(&**arm)).into()
            }
            Stmt::Try { body, handlers, .. } => {
                [body, handlers].map(|arm| std::slice::from_ref(&**arm)).into()
            }
            Stmt::Loop(source) => vec![std::slice::from_ref(&source.body)],
            Stmt::Switch { sections, .. } => sections.iter().map(|section| &section.body[..]).collect(),
            _ => Vec::new(),
        };
        for scope in scopes {
            let inner: Vec<Step> = scope.iter().map(Step::of).collect();
            let held = held_by(&inner);
            step.seeks.extend(inner.iter().flat_map(|inner| inner.seeks.difference(&held)));
            step.holds.extend(held);
        }
        step
    }
}

fn held_by<'a>(steps: &[Step<'a>]) -> Labels<'a> {
    labelled(steps).flat_map(|index| &steps[index].holds).copied().collect()
}

/// The indices of the steps that hold labels.
fn labelled(steps: &[Step]) -> impl Iterator<Item = usize> {
    let next = |&index: &usize| Some(index + 1 + steps.get(index)?.unlabelled);
    let visited = std::iter::successors(Some(0), next).take_while(|&index| index < steps.len());
    visited.filter(|&index| !steps[index].holds.is_empty())
}

/// How many steps are repeated by jumps back to the first, if any are.
fn repeated_length(steps: &[Step], repeated: &Labels) -> Option<usize> {
    let reach = |start: usize| {
        let heads: Labels = steps[start].holds.difference(repeated).copied().collect();
        let later = if heads.is_empty() { &[] } else { &steps[start..] };
        later.iter().rposition(|step| !step.seeks.is_disjoint(&heads)).map(|last| start + last + 1)
    };
    let (mut length, mut next) = (reach(0)?, 0);
    while next < length {
        // What is declared lives to the end of the scope, unless a jump back ends it.
        let declares = matches!(steps[next].statement, Stmt::Declare { .. });
        length = if declares { steps.len() } else { reach(next).map_or(length, |end| end.max(length)) };
        next += 1;
    }
    Some(length)
}

/// How many steps are run or skipped together: up to the next awaited label, or to a loop around that.
fn skipped_length(steps: &[Step], awaited: &Labels, repeated: &Labels) -> usize {
    let Some(label) = labelled(steps).find(|&index| index > 0 && !steps[index].holds.is_disjoint(awaited))
    else {
        return steps.len();
    };
    let surrounds = |&start: &usize| {
        repeated_length(&steps[start..], repeated).is_some_and(|length| start + length > label)
    };
    labelled(&steps[..label]).filter(|&start| start > 0).find(surrounds).unwrap_or(label)
}

impl<'a> Lowerer<'a> {
    pub(super) fn declare_labels(&mut self, body: &'a Stmt) {
        for label in Step::of(body).holds {
            let flag = lowered_flag(&mut self.b, &format!("to_{}", label.name));
            self.jumps.flags.insert(label, flag);
        }
    }

    /// None for a label inside an expression or an OpenMP region.
    pub(super) fn label_flag(&self, label: &Label) -> Option<Value> {
        self.jumps.flags.get(label).copied()
    }

    pub(super) fn arrive(&mut self, label: &Label) {
        self.clear(self.label_flag(label));
    }

    fn clear(&mut self, flags: impl IntoIterator<Item = Value>) {
        for flag in flags {
            let no = self.b.bool(false);
            self.b.store(flag, no);
        }
    }

    fn flags_of(&self, labels: &Labels) -> Vec<Value> {
        labels.iter().map(|label| self.jumps.flags[label]).collect()
    }

    /// Whether a jump is on its way to a label in these statements.
    pub(super) fn is_entered(&mut self, statements: &'a [Stmt]) -> Value {
        if self.jumps.entering.is_empty() {
            return self.b.bool(false);
        }
        let held = held_by(&statements.iter().map(Step::of).collect::<Vec<_>>());
        self.any_set(&self.flags_of(&(&held & &self.jumps.entering)))
    }

    /// None if no jump ends in this scope.
    pub(super) fn scope_with_labels(&mut self, statements: &[&'a Stmt]) -> Lowered<Option<Exits>> {
        if self.jumps.flags.is_empty() {
            return Ok(None);
        }
        let mut steps: Vec<Step> = statements.iter().map(|statement| Step::of(statement)).collect();
        for next in (1..steps.len()).rev() {
            steps[next - 1].unlabelled =
                if steps[next].holds.is_empty() { steps[next].unlabelled + 1 } else { 0 };
        }
        let mut held = held_by(&steps);
        held.retain(|label| self.jumps.flags.contains_key(label));
        let entering = &held & &self.jumps.entering;
        let sought: Labels = steps.iter().flat_map(|step| &step.seeks & &held).collect();
        if entering.is_empty() && sought.is_empty() {
            return Ok(None);
        }
        // Saying that they are not set keeps them from being carried around an outer loop.
        self.clear(self.flags_of(&(&sought - &entering)));
        self.steps(&steps, &entering, &Labels::new()).map(Some)
    }

    /// A scope. A loop around it deals with jumps back to the labels in `repeated`.
    fn steps(
        &mut self,
        mut steps: &[Step<'a>],
        entering: &Labels<'a>,
        repeated: &Labels<'a>,
    ) -> Lowered<Exits> {
        let outer = std::mem::take(&mut self.scoped);
        let mut pending = Exits { flags: self.flags_of(entering), always: false };
        while !steps.is_empty() {
            let mut awaited = held_by(steps);
            awaited.retain(|label| self.label_flag(label).is_some_and(|flag| pending.flags.contains(&flag)));
            let passing = |this: &Self, entered: &Labels| {
                this.flags_of(entered).into_iter().fold(pending.clone(), |rest, flag| rest.without(flag))
            };
            // No jump may pass a declaration that needs a scope, so the rest of the scope is then one part.
            let is_guarded = !passing(self, &(&awaited & &steps[0].holds)).is_empty();
            let loop_length = repeated_length(steps, repeated);
            let (part, rest) = steps.split_at(match loop_length {
                Some(length) => length,
                None if is_guarded => skipped_length(steps, &awaited, repeated),
                None => 1,
            });
            steps = rest;
            let entered = &awaited & &held_by(part);
            if pending.always && entered.is_empty() {
                continue;
            }
            let mut passing = passing(self, &entered);
            let runs = if pending.always {
                self.any_set(&self.flags_of(&entered))
            } else {
                self.still_running(&passing)
            };
            let is_conditional = !passing.is_empty();
            is_conditional.then(|| self.b.open());
            let own = match loop_length {
                Some(_) => self.repeat(part, &entered, repeated)?,
                None if is_guarded => self.steps(part, &entered, repeated)?,
                None => self.enter(part[0].statement, entered)?,
            };
            if is_conditional {
                let block = self.b.close(Vec::new(), Vec::new());
                self.b.branch(runs, block, Block::default());
            }
            passing.include(&own);
            pending = Exits { always: own.always, ..passing };
        }
        let cleanups = std::mem::replace(&mut self.scoped, outer);
        self.clean_up(cleanups);
        Ok(pending)
    }

    fn enter(&mut self, statement: &'a Stmt, entering: Labels<'a>) -> Lowered<Exits> {
        let outer = std::mem::replace(&mut self.jumps.entering, entering);
        let exits = self.statement(statement);
        self.jumps.entering = outer;
        exits
    }

    /// Runs the steps for as long as they end with a jump back to the first.
    fn repeat(&mut self, steps: &[Step<'a>], entering: &Labels<'a>, repeated: &Labels<'a>) -> Lowered<Exits> {
        let heads: Labels = steps.iter().flat_map(|step| &step.seeks & &steps[0].holds).collect();
        let (head_flags, pos) = (self.flags_of(&heads), self.b.pos.clone());
        self.b.open();
        let mut exits = self.steps(steps, &(entering | &heads), &(repeated | &heads))?;
        exits.flags.retain(|flag| !head_flags.contains(flag));
        let again = self.any_set(&head_flags);
        let body = self.b.close(Vec::new(), vec![again]);
        self.b.pos = pos;
        self.finish_loop(body, &exits, LoopHints::NONE);
        Ok(Exits { always: false, ..exits })
    }
}
