//! A recursive function that works on its caller's locals, through references or as the storage of its result, gets
//! a twin that takes and returns their scalars. Those locals then need neither memory nor shadows.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::optimize;
use gradsmith_analysis::{CallEffects, Definitions, Finished};

const MOST_SCALARS: usize = 8;

/// By offset: the type of each scalar that is reached through a parameter, and whether it is written.
type Scalars = BTreeMap<i64, (Ty, bool)>;
/// By the parameter's position.
type Opened = BTreeMap<usize, Scalars>;

pub(crate) fn pass_scalars(
    program: &mut Program,
    id: FuncId,
    reached: &mut Vec<FuncId>,
    effects: &CallEffects,
) {
    let Program { module, functions, request } = program;
    // What the user passes to it may overlap anything.
    let is_requested = functions[id].origin == request.function;
    let callers: Vec<FuncId> =
        reached.iter().copied().filter(|&caller| functions[caller].callees().contains(&id)).collect();
    let declaration = &module.declarations[functions[id].origin];
    let is_local = |&caller: &FuncId| module.declarations[functions[caller].origin].home == declaration.home;
    if !module.tuning.recursion
        || !callers.contains(&id)
        || declaration.is_pinned
        || !callers.iter().all(is_local)
    {
        return;
    }
    let own = Finished::new(module, &functions[id]);
    let params = own.function.body.params.iter().enumerate();
    let mut opened: Opened = params
        .filter_map(|(position, &param)| Some((position, scalars(&own, id, position, param)?)))
        .collect();
    loop {
        let (before, others) = (opened.len(), opened.clone());
        opened.retain(|&position, _| {
            callers.iter().all(|&caller| {
                is_unshared(
                    &Finished::new(module, &functions[caller]),
                    caller == id && !is_requested,
                    id,
                    position,
                    &others,
                )
            })
        });
        if opened.len() == before {
            break;
        }
    }
    if !opened.values().flat_map(BTreeMap::values).any(|scalar| scalar.0.is_float()) {
        return;
    }

    let twin = functions.next_key();
    let origin = module.declarations.push(Declaration {
        syntax: CallSyntax::Unreachable,
        symbol: None,
        body: Ok(twin),
        ..declaration.clone()
    });
    let redirector = |function| Redirector {
        b: Builder::new(module),
        map: ValueMap::new(function),
        id,
        twin,
        opened: &opened,
    };
    let mut changed = vec![(twin, redirector(&functions[id]).twin(origin))];
    changed.extend(callers.iter().map(|&caller| (caller, redirector(&functions[caller]).run())));
    functions.push(functions[id].clone());
    reached.push(twin);
    for (id, function) in changed {
        functions[id] = optimize(module, function, effects);
    }
}

/// Calls `visit` with each instruction that uses a pointer into `object` for more than an address, and the position of
/// that argument. Returns false if one is yielded, or `visit` does.
fn uses_are(own: &Finished, object: Value, mut visit: impl FnMut(&Inst, usize) -> bool) -> bool {
    let leads_there = |&value: &Value| own.values().ty(value).is_pointer() && own.root(value).0 == object;
    let is_wrong = |inst: &Inst| {
        let derives = inst.op.is_pure() && leads_there(&inst.result());
        inst.blocks.iter().flat_map(|block| &block.yields).any(leads_there)
            || (!derives
                && inst
                    .args
                    .iter()
                    .enumerate()
                    .any(|(position, arg)| leads_there(arg) && !visit(inst, position)))
    };
    !own.function.body.yields.iter().any(leads_there) && !own.function.body.any(is_wrong)
}

fn scalars(own: &Finished, id: FuncId, position: usize, param: Value) -> Option<Scalars> {
    let mut found = Scalars::new();
    let is_plain = own.values().ty(param).is_pointer()
        && uses_are(own, param, |inst, at| match (inst.op, own.root(inst.args[at]).1) {
            (Op::Load | Op::Store, Some(offset @ 0..)) if at == 0 => {
                let pointer = own.values().ty(inst.args[0]);
                let known = found.entry(offset).or_insert((pointer.pointee(), false));
                known.1 |= inst.op == Op::Store;
                known.0 == pointer.pointee() && !pointer.points_to_volatile()
            }
            (op, offset) => op == Op::Call(id) && at == position && offset == Some(0),
        });
    let ends = found.iter().map(|(offset, scalar)| offset + own.types.size(scalar.0) as i64);
    let size = || own.types.size(own.values().ty(param).pointee()) as i64;
    let fits = || ends.zip(found.keys().skip(1).copied().chain([size()])).all(|(end, next)| end <= next);
    (is_plain && found.len() <= MOST_SCALARS && !found.is_empty() && fits()).then_some(found)
}

/// Whether at each call the callee has no other way to what this argument points to.
fn is_unshared(caller: &Finished, is_itself: bool, id: FuncId, position: usize, opened: &Opened) -> bool {
    let mut checked = FxHashSet::default();
    !caller.function.body.any(|call| {
        if call.op != Op::Call(id) {
            return false;
        }
        let (object, offset) = caller.root(call.args[position]);
        let is_passed_once = call.args.iter().filter(|&&arg| caller.root(arg).0 == object).count() == 1;
        let is_hidden = |inst: &Inst, at: usize| match inst.op {
            Op::Load | Op::Store => at == 0,
            op => op == Op::Call(id) && opened.contains_key(&at),
        };
        let is_safe = (is_itself && object == caller.function.body.params[position])
            || (caller.is_local(object)
                && offset.is_some()
                && (!checked.insert(object) || uses_are(caller, object, is_hidden)));
        !(is_passed_once && is_safe)
    })
}

struct Redirector<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    id: FuncId,
    twin: FuncId,
    opened: &'a Opened,
}

impl<'a> Rewrite<'a> for Redirector<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if inst.op != Op::Call(self.id) {
            return self.copy(inst);
        }
        let (mut args, mut written) = (Vec::new(), Vec::new());
        for (position, arg) in self.get_all(&inst.args).into_iter().enumerate() {
            args.extend((!self.opened.contains_key(&position)).then_some(arg));
            for (&offset, &(ty, is_written)) in self.opened.get(&position).into_iter().flatten() {
                let address = self.b.view(arg, offset, ty);
                args.push(self.b.load(address));
                written.extend(is_written.then_some(address));
            }
        }
        let returned = inst.results.iter().map(|&result| self.map.old.values.ty(result));
        let types: Vec<Ty> =
            returned.chain(written.iter().map(|&address| self.b.ty(address).pointee())).collect();
        let results = self.b.inst(Op::Call(self.twin), &args, &types, Vec::new());
        self.set_all(&inst.results, &results);
        written
            .into_iter()
            .zip(&results[inst.results.len()..])
            .for_each(|(address, &value)| self.b.store(address, value));
    }
}

impl Redirector<'_> {
    fn twin(mut self, origin: DeclId) -> Function {
        let (old, mut params, mut written) = (self.map.old, Vec::new(), Vec::new());
        self.b.pos = Pos::at(self.b.module.declarations[origin].at);
        for (position, &param) in old.body.params.iter().enumerate() {
            let Some(scalars) = self.opened.get(&position) else {
                params.extend(self.declare(&[param]));
                continue;
            };
            let name = old.values.name(param).cloned();
            let copy = self.b.local(old.values.ty(param).pointee(), name.clone());
            self.set(param, copy);
            for (&offset, &(ty, is_written)) in scalars {
                let (address, given) = (self.b.view(copy, offset, ty), self.b.values.add(ty, name.clone()));
                self.b.store(address, given);
                params.push(given);
                written.extend(is_written.then_some(address));
            }
        }
        let mut results = self.splice(&old.body);
        results.extend(written.into_iter().map(|address| self.b.load(address)));
        self.b.finish(old.name.clone(), origin, old.kind, params, results)
    }
}
