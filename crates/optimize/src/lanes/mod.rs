//! Runs several trips of an innermost loop at once, as lanes. Compilers will not do that by themselves where it
//! reorders a sum, or where adjoints overlap as in a stencil.
//!
//! The lanes take as many trips as they can, and the loop itself the rest. If a check at run time finds that
//! memory overlaps, that is all of them.

mod analyse;
mod build;

use gradsmith_ir::*;

use crate::origins::Origins;
use crate::remove_dead_code;

pub fn use_lanes(module: &Module, functions: &mut Functions, entry: FuncId) {
    for id in callees_first(functions, [entry]).into_iter().filter(|_| module.tuning.lanes) {
        let function = &functions[id];
        let given = if id == entry { module.declarations[function.origin].all_parameters().len() } else { 0 };
        let adjoints = if id == entry { &function.body.params[given..] } else { &[] };
        let origins = Origins::new(module, function);
        if function.body.any(|inst| analyse::analyse(inst, &origins, adjoints).is_some()) {
            let mut widened =
                Widener { b: Builder::new(module), map: ValueMap::new(function), origins, adjoints }.run();
            remove_dead_code(&mut widened);
            functions[id] = widened;
        }
    }
}

struct Widener<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    origins: Origins<'a>,
    /// The parameters that overlap none of the original's.
    adjoints: &'a [Value],
}

impl<'a> Rewrite<'a> for Widener<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let Some(shape) = analyse::analyse(inst, &self.origins, self.adjoints) else {
            return self.copy(inst);
        };
        let mut args = self.get_all(&inst.args);
        let trips = self.b.trip_count(args[0], args[1]);
        let trips = self.b.convert(trips, Ty::LONG);
        let (whole, zero) =
            (self.b.value(Op::Lanes(LaneOp::Whole), &[trips], Ty::LONG), self.b.int(Ty::LONG, 0));
        self.b.values.suggest_name(whole, Some("whole".into()));
        let any = self.b.convert(whole, Ty::BOOL);

        self.b.open();
        let yields = self.in_lanes(inst, &shape, &args, [trips, whole]);
        let then = self.b.close(Vec::new(), yields);
        let otherwise = self.b.block(|_| [&[zero], &args[2..]].concat());
        let results = self.b.branch(any, then, otherwise);
        self.b.values.suggest_name(results[0], Some("done".into()));
        let done = self.b.convert(results[0], self.b.ty(args[0]));
        args[0] = self.b.add(args[0], done);
        args[2..].copy_from_slice(&results[1..]);

        let rest = self.nested(&inst.blocks[0]);
        let results = self.declare(&inst.results);
        self.b.append(Inst { op: inst.op, args, results, blocks: vec![rest], pos: inst.pos.clone() });
    }
}
