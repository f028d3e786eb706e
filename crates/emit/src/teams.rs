//! Teams, and what their threads do to keep in step.

use gradsmith_ir::*;

use crate::expression::{Expr, Form, list};
use crate::function::Writer;
use crate::names::is_identifier_character;

impl Writer<'_> {
    /// `sums` are the variables that it carries.
    pub fn team(&mut self, inst: &Inst, sums: &[String], write_body: impl FnOnce(&mut Self)) {
        let (threads, thread) = (self.expr(inst.args[0]).bare(), inst.blocks[0].params[0]);
        let [region, tape] = ["region", "own_tape"].map(|name| self.names.declare(Some(name)));
        let clause = |head: &str, names: &[String]| match names {
            [] => String::new(),
            _ => format!(" {head}{})", names.join(", ")),
        };
        let mut end = Vec::new();
        self.lines.push("{".into());
        if self.speller.module.starts_threads {
            let totals: Vec<String> = sums.iter().map(|_| self.names.declare(Some("total"))).collect();
            let pairs = || totals.iter().zip(sums);
            self.lines.extend(pairs().map(|(total, sum)| format!("auto* const {total} = &{sum};")));
            self.lines.push(format!("team::run({}, {threads}, [&](Tape& {tape}) {{", self.tape));
            self.lines.extend(pairs().map(|(total, sum)| format!("auto {sum} = decltype(+*{total})();")));
            end.extend(pairs().map(|(total, sum)| format!("team::add_atomically({total}, {sum});")));
            end.push("});".into());
        } else {
            let clauses =
                clause("firstprivate(", &self.scalars_given_to(inst)) + &clause("reduction(+ : ", sums);
            self.lines.extend([
                format!("team::Region {region}({}, {threads});", self.tape),
                format!("GRADSMITH_OMP(parallel num_threads({threads}){clauses}) {{"),
                format!("Tape {tape}({region}.enter());"),
            ]);
            end.push("}".into());
        }
        if self.uses[thread] > 0 {
            let name = self.new_name(thread);
            let named = self.bind(name, &Expr::atom(format!("team::thread({tape})"), Ty::INT));
            self.exprs.insert(thread, named);
        }
        let outer = std::mem::replace(&mut self.tape, tape);
        write_body(self);
        self.tape = outer;
        self.lines.extend(end.into_iter().chain(["}".into()]));
    }

    /// With copies of these, the compiler knows that no store changes them.
    fn scalars_given_to(&self, team: &Inst) -> Vec<String> {
        let mut names = Vec::new();
        team.blocks[0].for_each_use(&mut |value| {
            if let Some(Expr { text, form: Form::Plain, .. }) = self.exprs.get(&value)
                && text.chars().all(is_identifier_character)
                && !team.carried().contains(&value)
                && !names.contains(text)
            {
                names.push(text.clone());
            }
        });
        names
    }

    pub fn sync(&self, op: SyncOp, args: &[Expr], ty: Ty) -> Expr {
        let (speller, tape, is_on_gpu) = (self.speller, &self.tape, self.speller.is_on_gpu.get());
        let space = if is_on_gpu { "cuda" } else { "team" };
        let address = || speller.typed(speller.coerce(&args[0], args[0].ty.unqualified())).text;
        let text = match op {
            SyncOp::TeamSize => format!("team::size({})", args[0].bare()),
            SyncOp::Thread => format!("team::thread({tape})"),
            SyncOp::Threads => format!("team::threads({tape})"),
            SyncOp::Barrier if is_on_gpu => "__syncthreads()".into(),
            SyncOp::Barrier => format!("team::barrier({tape})"),
            SyncOp::Lock { .. } => "team::lock()".into(),
            SyncOp::Unlock => "team::unlock()".into(),
            SyncOp::Ticket => format!("team::ticket({tape})"),
            SyncOp::Await => format!("team::await_turn({tape}, {})", list(args)),
            SyncOp::AtomicAdd | SyncOp::AddShared => {
                format!("{space}::add_atomically({}, {})", address(), args[1].text)
            }
            SyncOp::LoadAdjoint => speller.typed(args[0].clone()).place().text,
            SyncOp::TakeAdjoint => format!("{space}::take_atomically({})", address()),
        };
        Expr::atom(text, ty)
    }
}
