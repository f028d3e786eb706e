//! A recursive function that works on its caller's locals, through references or as the storage of its result, gets
//! a twin that takes and returns their scalars. Those locals then need neither memory nor shadows.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::FxHashSet;

use crate::optimize;
use gradsmith_analysis::{CallEffects, Definitions, Escape, Finished, Origins, Use, UseKind};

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
    let Some(own) = callers.iter().position(|&caller| caller == id) else { return };
    if !module.tuning.recursion || declaration.is_pinned || !callers.iter().all(is_local) {
        return;
    }
    let origins: Vec<Origins> =
        callers.iter().map(|&caller| Origins::new(module, &functions[caller])).collect();
    let escapes: Vec<Escape> = origins.iter().map(Escape::new).collect();
    let mut opened = Opened::new();
    for (position, &param) in functions[id].body.params.iter().enumerate() {
        let found =
            escapes[own].uses(param).and_then(|uses| scalars(&origins[own].definitions, uses, id, position));
        opened.extend(found.map(|scalars| (position, scalars)));
    }
    loop {
        let (before, others) = (opened.len(), opened.clone());
        opened.retain(|&position, _| {
            (0..callers.len()).all(|caller| {
                let is_itself = caller == own && !is_requested;
                is_unshared(&origins[caller].definitions, &escapes[caller], is_itself, id, position, &others)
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

/// None unless the parameter's `uses` only touch a few scalars, or pass it on to the function itself.
fn scalars(own: &Finished, uses: &[Use], id: FuncId, position: usize) -> Option<Scalars> {
    let (mut found, param) = (Scalars::new(), own.function.body.params[position]);
    let is_plain = uses.iter().all(|used| match (used.inst.op, used.kind, used.offset) {
        (Op::Load | Op::Store, UseKind::Load | UseKind::Write, Some(offset @ 0..)) => {
            let pointer = own.values().ty(used.pointer);
            let known = found.entry(offset).or_insert((pointer.pointee(), false));
            known.1 |= used.kind == UseKind::Write;
            known.0 == pointer.pointee() && !pointer.points_to_volatile()
        }
        other => other == (Op::Call(id), UseKind::Argument(position), Some(0)),
    });
    let ends = found.iter().map(|(offset, scalar)| offset + own.types.size(scalar.0) as i64);
    let size = || own.types.size(own.values().ty(param).pointee()) as i64;
    let fits = || ends.zip(found.keys().skip(1).copied().chain([size()])).all(|(end, next)| end <= next);
    (is_plain && found.len() <= MOST_SCALARS && !found.is_empty() && fits()).then_some(found)
}

/// Whether at each call the callee has no other way to what this argument points to.
fn is_unshared(
    caller: &Finished,
    escape: &Escape,
    is_itself: bool,
    id: FuncId,
    position: usize,
    opened: &Opened,
) -> bool {
    let mut checked = FxHashSet::default();
    !caller.function.body.any(|call| {
        if call.op != Op::Call(id) {
            return false;
        }
        let (object, offset) = caller.root(call.args[position]);
        let is_passed_once = call.args.iter().filter(|&&arg| caller.root(arg).0 == object).count() == 1;
        let is_hidden = |used: &Use| match used.kind {
            UseKind::Load | UseKind::Write => true,
            UseKind::Argument(at) => used.inst.op == Op::Call(id) && opened.contains_key(&at),
            _ => false,
        };
        let is_safe = (is_itself && object == caller.function.body.params[position])
            || (caller.is_local(object)
                && offset.is_some()
                && (!checked.insert(object)
                    || escape.uses(object).is_some_and(|uses| uses.iter().all(is_hidden))));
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
