//! Statements. The IR has no jumps: `break`, `continue` and `return` each set a flag, and what they would
//! skip is put under an `if` on that flag.

use gradsmith_ir::*;

use super::bit_fields::bits_of;
use super::lifetimes::Cleanup;
use super::{Lowered, Lowerer};
use crate::tree::{self, Expr, Stmt};

/// The addresses of the flags that an exit sets.
#[derive(Clone, Copy)]
pub(super) struct ExitFlags {
    pub returned: Value,
    broke: Option<Value>,
    continued: Option<Value>,
}

impl ExitFlags {
    pub(super) fn new(b: &mut Builder, is_library: bool) -> ExitFlags {
        ExitFlags {
            returned: lowered_flag(b, if is_library { "done" } else { "returned" }),
            broke: None,
            continued: None,
        }
    }
}

pub(super) fn lowered_flag(b: &mut Builder, name: &str) -> Value {
    let flag = b.local(Ty::BOOL, Some(name.into()));
    let no = b.bool(false);
    b.store(flag, no);
    flag
}

/// The ways in which a statement may be left early.
#[derive(Clone, Default)]
pub(super) struct Exits {
    pub flags: Vec<Value>,
    /// It never reaches its end.
    pub always: bool,
}

impl Exits {
    pub(super) fn include(&mut self, other: &Exits) {
        for flag in &other.flags {
            if !self.flags.contains(flag) {
                self.flags.push(*flag);
            }
        }
    }

    pub(super) fn without(&self, flag: Value) -> Exits {
        Exits { flags: self.flags.iter().copied().filter(|&other| other != flag).collect(), always: false }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.flags.is_empty()
    }
}

fn flatten<'a>(statements: &'a [Stmt], out: &mut Vec<&'a Stmt>) {
    for statement in statements {
        match statement {
            Stmt::Sequence(inner) => flatten(inner, out),
            _ => out.push(statement),
        }
    }
}

impl<'a> Lowerer<'a> {
    /// A scope. A destructor stands at the depth of its declaration, so it runs on every path past that.
    pub(super) fn statements(&mut self, statements: &'a [Stmt]) -> Lowered<Exits> {
        let mut flat = Vec::new();
        flatten(statements, &mut flat);
        if let Some(exits) = self.scope_with_labels(&flat)? {
            return Ok(exits);
        }
        let outer = std::mem::take(&mut self.scoped);
        let mut guards: Vec<(Value, Vec<Cleanup>)> = Vec::new();
        let mut exits = Exits::default();
        for (index, statement) in flat.iter().enumerate() {
            let own = self.statement(statement)?;
            exits.include(&own);
            exits.always = own.always;
            if own.always {
                break;
            }
            if !own.is_empty() && index + 1 < flat.len() {
                guards.push((self.still_running(&own), std::mem::take(&mut self.scoped)));
                self.b.open();
            }
        }
        loop {
            let cleanups = std::mem::take(&mut self.scoped);
            self.clean_up(cleanups);
            let Some((running, before)) = guards.pop() else { break };
            let rest = self.b.close(Vec::new(), Vec::new());
            self.b.branch(running, rest, Block::default());
            self.scoped = before;
        }
        self.scoped = outer;
        Ok(exits)
    }

    pub(super) fn any_set(&mut self, flags: &[Value]) -> Value {
        let mut any = self.b.bool(false);
        for &flag in flags {
            let set = self.b.load(flag);
            any = self.b.binary(BinaryOp::Or, any, set);
        }
        any
    }

    pub(super) fn still_running(&mut self, exits: &Exits) -> Value {
        let left = self.any_set(&exits.flags);
        self.b.not(left)
    }

    pub(super) fn statement(&mut self, statement: &'a Stmt) -> Lowered<Exits> {
        match statement {
            Stmt::Block(inner) | Stmt::Sequence(inner) => return self.statements(inner),
            Stmt::If { condition, then, otherwise } => return self.if_statement(condition, then, otherwise),
            Stmt::Loop(source) => return self.loop_statement(source),
            Stmt::Switch { value, sections } => return self.switch(value, sections),
            Stmt::Break => return self.exit(self.exits.broke),
            Stmt::Continue => return self.exit(self.exits.continued),
            Stmt::Goto(label) if self.label_flag(label).is_none() => {
                return self.unsupported("`goto` within an OpenMP region or an expression");
            }
            Stmt::Goto(label) => return self.exit(self.label_flag(label)),
            Stmt::Label(label) => self.arrive(label),
            Stmt::Return(value) => {
                match (value, self.result) {
                    (Some(value), Some(result)) => {
                        self.is_exact = matches!(&*value.kind, tree::Kind::Load(_));
                        self.full_expression(|this| this.initialise(result, value))?;
                        self.is_exact = false;
                    }
                    (Some(value), None) => self.full_expression(|this| this.evaluate(value).map(drop))?,
                    (None, _) => {}
                }
                return self.exit(Some(self.exits.returned));
            }
            Stmt::Declare { local, length, is_result, at } => {
                self.b.pos = self.pos(*at);
                self.declare(*local, length.as_ref(), *is_result)?;
            }
            Stmt::Initialise { place, value } => self.full_expression(|this| {
                let address = this.value(place)?;
                if bits_of(place).is_none() {
                    return this.initialise(address, value);
                }
                let value = this.value(value)?;
                this.write(place, address, value);
                Ok(())
            })?,
            Stmt::DestroyAtExit { place, destructor, tables, when } => {
                let address = self.value(place)?;
                let tables = tables.as_ref().map(|tables| self.value(tables)).transpose()?;
                self.destroy_at_exit(address, *destructor, tables, *when);
            }
            Stmt::Try { body, exception, handlers, at } => {
                self.b.pos = self.pos(*at);
                return self.try_statement(body, *exception, handlers);
            }
            Stmt::Caught { exception, is_read } => self.caught(*exception, *is_read)?,
            Stmt::OnException(handler) => self.on_exception(handler)?,
            Stmt::OpenMp { construct, at } => {
                self.b.pos = self.pos(*at);
                self.openmp(construct)?
            }
            Stmt::Evaluate(expr) => self.full_expression(|this| this.evaluate(expr).map(drop))?,
        }
        Ok(Exits::default())
    }

    fn exit(&mut self, flag: Option<Value>) -> Lowered<Exits> {
        let Some(flag) = flag else { return self.unsupported("a jump out of an expression") };
        let yes = self.b.bool(true);
        self.b.store(flag, yes);
        Ok(Exits { flags: vec![flag], always: true })
    }

    fn declare(&mut self, local: tree::LocalIndex, length: Option<&'a Expr>, is_result: bool) -> Lowered<()> {
        if let Some(result) = self.result.filter(|_| is_result) {
            self.addresses.insert(local, result);
        } else if let Some(length) = length {
            let source = &self.source.locals[local];
            let ty = self.types[source.ty];
            self.require_known(ty)?;
            let (element, _) = self.b.types().array(ty).expect("it has a length");
            let length = self.full_expression(|this| this.value(length))?;
            let first = self.allocate(Allocator::Tape, element, length);
            self.b.values.suggest_name(first, self.name(&source.name));
            let address = self.b.convert(first, ty.pointer());
            self.addresses.insert(local, address);
        } else {
            let address = self.local(local)?;
            self.forget(address);
        }
        Ok(())
    }

    fn condition(&mut self, condition: &'a Expr) -> Lowered<Value> {
        let value = self.full_expression(|this| this.value(condition))?;
        Ok(self.b.convert(value, Ty::BOOL))
    }

    pub(super) fn nested(&mut self, statements: &'a [Stmt]) -> Lowered<(Block, Exits)> {
        self.b.open();
        let exits = self.statements(statements)?;
        Ok((self.b.close(Vec::new(), Vec::new()), exits))
    }

    fn if_statement(&mut self, condition: &'a Expr, then: &'a Stmt, otherwise: &'a Stmt) -> Lowered<Exits> {
        let [into_then, into_other] = [then, otherwise].map(|arm| self.is_entered(std::slice::from_ref(arm)));
        let is_entered = self.b.binary(BinaryOp::Or, into_then, into_other);
        let test = self.choose(is_entered, |_| Ok(into_then), |this| this.condition(condition))?;
        if let Some(truth) = self.b.values.as_int(test) {
            return self.statement(if truth != 0 { then } else { otherwise });
        }
        let (then, mut exits) = self.nested(std::slice::from_ref(then))?;
        let (otherwise, other_exits) = self.nested(std::slice::from_ref(otherwise))?;
        self.b.pos = self.pos(condition.at);
        self.b.branch(test, then, otherwise);
        exits.include(&other_exits);
        exits.always &= other_exits.always;
        Ok(exits)
    }

    fn loop_statement(&mut self, source: &'a tree::Loop) -> Lowered<Exits> {
        let outer = (self.exits, std::mem::take(&mut self.scoped));
        self.b.open();
        let (broke, continued) = (lowered_flag(&mut self.b, "broke"), lowered_flag(&mut self.b, "skipped"));
        (self.exits.broke, self.exits.continued) = (Some(broke), Some(continued));
        let (again, exits) = if source.test_first {
            self.test_then_body(source, continued)?
        } else {
            self.body_then_test(source, continued)?
        };
        let cleanups = std::mem::take(&mut self.scoped);
        self.clean_up(cleanups);
        let body = self.b.close(Vec::new(), vec![again]);
        (self.exits, self.scoped) = outer;
        let exits = exits.without(broke);
        self.b.pos = self.pos(source.at);
        self.finish_loop(body, &exits, LoopHints { checkpoints: source.checkpoint, ..LoopHints::NONE });
        Ok(exits)
    }

    /// No iteration starts with a flag set. Saying so keeps the flags from being carried around the loop.
    pub(super) fn finish_loop(&mut self, mut body: Block, exits: &Exits, hints: LoopHints) {
        let no = self.b.bool(false);
        let resets = self.b.block(|b| {
            exits.flags.iter().for_each(|&flag| b.store(flag, no));
            Vec::new()
        });
        body.insts.splice(0..0, resets.insts);
        self.b.inst(Op::Loop { hints }, &[], &[], vec![body]);
    }

    fn loop_condition(&mut self, source: &'a tree::Loop) -> Lowered<Value> {
        let mut declarations = Vec::new();
        if matches!(source.declaration, Stmt::Sequence(_)) {
            flatten(std::slice::from_ref(&source.declaration), &mut declarations);
        }
        for declaration in declarations {
            self.statement(declaration)?;
        }
        match &source.condition {
            Some(condition) => self.condition(condition),
            None => Ok(self.b.bool(true)),
        }
    }

    fn test_then_body(&mut self, source: &'a tree::Loop, continued: Value) -> Lowered<(Value, Exits)> {
        let is_entered = self.is_entered(std::slice::from_ref(&source.body));
        let test = self.choose(is_entered, |_| Ok(is_entered), |this| this.loop_condition(source))?;
        self.b.open();
        let exits = self.statement(&source.body)?.without(continued);
        if let Some(step) = &source.step {
            let running = self.still_running(&exits);
            self.b.open();
            self.full_expression(|this| this.evaluate(step))?;
            let step = self.b.close(Vec::new(), Vec::new());
            self.b.branch(running, step, Block::default());
        }
        let iteration = self.b.close(Vec::new(), Vec::new());
        self.b.branch(test, iteration, Block::default());
        let running = self.still_running(&exits);
        Ok((self.b.binary(BinaryOp::And, test, running), exits))
    }

    /// The body of a loop that only `continue` can leave.
    pub(super) fn whole_iteration(&mut self, body: &'a Stmt) -> Lowered<()> {
        let continued = lowered_flag(&mut self.b, "skipped");
        let outer = self.exits.continued.replace(continued);
        self.statements(std::slice::from_ref(body))?;
        self.exits.continued = outer;
        Ok(())
    }

    fn body_then_test(&mut self, source: &'a tree::Loop, continued: Value) -> Lowered<(Value, Exits)> {
        let exits = self.statement(&source.body)?.without(continued);
        let running = self.still_running(&exits);
        let no = self.b.bool(false);
        Ok((self.choose(running, |this| this.loop_condition(source), |_| Ok(no))?, exits))
    }

    /// A row of `if`s: a section runs if its label matches, or if the one before ran to its end.
    fn switch(&mut self, value: &'a Expr, sections: &'a [tree::Section]) -> Lowered<Exits> {
        let entries: Vec<Value> = sections.iter().map(|section| self.is_entered(&section.body)).collect();
        let none = self.b.bool(false);
        let is_entered = entries.iter().fold(none, |any, &one| self.b.binary(BinaryOp::Or, any, one));
        let selector = self.choose(
            is_entered,
            |this| Ok(this.b.int(this.types[value.ty], 0)),
            |this| this.full_expression(|this| this.value(value)),
        )?;
        let matches: Vec<Value> =
            sections.iter().map(|section| self.matches(selector, section)).collect::<Lowered<_>>()?;
        let broke = lowered_flag(&mut self.b, "broke");
        let outer = self.exits.broke.replace(broke);
        let mut exits = Exits::default();
        let mut falls_through = self.b.bool(false);
        for ((section, &labelled), entry) in sections.iter().zip(&matches).zip(entries) {
            let mut chosen = labelled;
            if section.is_default {
                let any = matches.iter().fold(none, |any, &one| self.b.binary(BinaryOp::Or, any, one));
                let unmatched = self.b.not(any);
                chosen = self.b.binary(BinaryOp::Or, chosen, unmatched);
            }
            let chosen = self.b.select(is_entered, entry, chosen);
            let runs = self.b.binary(BinaryOp::Or, falls_through, chosen);
            let (body, own) = self.nested(&section.body)?;
            self.b.branch(runs, body, Block::default());
            let reached_end = if own.always { self.b.bool(false) } else { self.still_running(&own) };
            falls_through = self.b.binary(BinaryOp::And, runs, reached_end);
            exits.include(&own);
        }
        self.exits.broke = outer;
        Ok(exits.without(broke))
    }

    fn matches(&mut self, selector: Value, section: &'a tree::Section) -> Lowered<Value> {
        let mut any = self.b.bool(false);
        for (low, high) in &section.ranges {
            let mut test = |comparison, label| -> Lowered<Value> {
                let label = self.value(label)?;
                let label = self.b.convert(label, self.b.ty(selector));
                Ok(self.b.compare(comparison, selector, label))
            };
            let inside = match high {
                None => test(Comparison::Eq, low)?,
                Some(high) => {
                    let (above, below) = (test(Comparison::Ge, low)?, test(Comparison::Le, high)?);
                    self.b.binary(BinaryOp::And, above, below)
                }
            };
            any = self.b.binary(BinaryOp::Or, any, inside);
        }
        Ok(any)
    }
}
