//! Where each pointer may point, whatever the order of the statements, and what each instruction touches.

use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::memory::*;
use super::opaque::writes_beyond;
use super::pointers::{Footprint, KindsTouched, Pointers};
use crate::access::Access;
use crate::program::scope::{Node, Scope, Site, Step};

pub fn solve(scope: &Scope) -> Pointers {
    let mut pointers =
        Pointers { targets: vec![Vec::new(); scope.types.len()], changed: true, ..Pointers::default() };
    pointers.seed_constants(scope);
    pointers.seed_parameters(scope);
    // An integer can turn back into a pointer only if something converts one.
    let makes_pointers = scope.sites().any(|site| {
        site.inst.op == Op::Convert
            && scope.types[scope.result(site)].is_pointer()
            && !scope.types[scope.arg(site, 0)].is_pointer()
    });
    while std::mem::take(&mut pointers.changed) {
        for step in &scope.steps {
            match *step {
                Step::Pass { from, to } => pointers.flow(pointers.targets[from].clone(), to),
                Step::Run(site) => pointers.run(scope, site, makes_pointers),
            }
        }
    }
    pointers
}

/// Looks into a rule, or a function that has one, with all its parameters listed. None if it has no body.
pub fn within<T>(scope: &Scope, function: DeclId, look: impl FnOnce(&Scope, &Pointers) -> T) -> Option<T> {
    let count = scope.module.declarations[function].all_parameters().len();
    let instances = scope.instances.of_rules.get(&function)?;
    let request = Request {
        function,
        parameters: (0..count).collect(),
        recipe: Recipe::default(),
        ..scope.request.clone()
    };
    let inner = Scope::new(scope.module, &request, instances);
    Some(look(&inner, &solve(&inner)))
}

/// What a function writes, or else reads, through each parameter. With no body, that is anything.
pub fn touched(scope: &Scope, function: DeclId, writes: bool) -> Vec<KindsTouched> {
    within(scope, function, |inner, pointers| pointers.touched_through_parameters(inner, writes))
        .unwrap_or_else(|| vec![[Access::ALL; 2]; scope.module.declarations[function].all_parameters().len()])
}

impl Pointers {
    fn seed_constants(&mut self, scope: &Scope) {
        let mut statics = FxHashMap::default();
        for (id, function) in &scope.instances.functions {
            for value in function.values.all() {
                let object = match function.values.constant(value) {
                    Some(Const::Global(global)) => match &scope.module.globals[*global] {
                        Global { constant: true, .. } => CONSTANT,
                        Global { static_local: true, address, .. }
                            if !address.pointee().is_pointer()
                                && scope.module.types.is_scalar(address.pointee()) =>
                        {
                            *statics
                                .entry(*global)
                                .or_insert_with(|| self.memory.object(Origin::Static, None))
                        }
                        _ => OUTSIDE,
                    },
                    Some(constant) if scope.module.is_stand_in(constant) => STAND_IN,
                    Some(Const::String(_) | Const::Function(_)) => CONSTANT,
                    _ => continue,
                };
                let offset = match function.values.constant(value) {
                    Some(&Const::Function(target)) => place_of(scope.module, target),
                    _ => Offset::ANY,
                };
                self.targets[scope.node(id, value)].push(Target { offset, ..Target::anywhere_in(object) });
            }
        }
    }

    fn seed_parameters(&mut self, scope: &Scope) {
        let (root, types) = (scope.instances.root, &scope.module.types);
        let (declaration, recipe) =
            (&scope.module.declarations[scope.request.function], &scope.request.recipe);
        let declared = declaration.all_parameters();
        for (index, (parameter, &value)) in
            declared.iter().zip(&scope.instances.functions[root].body.params).enumerate()
        {
            if !parameter.ty.is_pointer() {
                continue;
            }
            let pointee = parameter.ty.pointee();
            let is_copy = parameter.passing == Passing::Object;
            let element = Some(types.element(pointee));
            let is_input = scope.request.parameters.contains(&index)
                && (types.reaches_float(pointee) || pointee == Ty::VOID);
            let target = if is_input {
                let given = self.memory.object(
                    Origin::Given {
                        is_output: (index == 0 && declaration.result.passing == Passing::Object)
                            || (!is_copy
                                && (scope.request.mode == Mode::Reverse || recipe.spec.returns_tangents())),
                    },
                    element,
                );
                let owns = is_copy && types.record(pointee).is_some_and(|record| !record.copies_bitwise);
                let behind = self.memory.object(Origin::BehindGiven { is_copy: owns }, None);
                self.memory.holds_pointers_into(given, behind);
                self.memory.holds_pointers_into(behind, behind);
                self.inputs.extend([given, behind]);
                self.keyed.extend(recipe.keyed.contains(&index).then_some(given));
                let mut listed = recipe.inputs.iter().chain(&recipe.outputs);
                let is_picked = listed.any(|own| own.parameter == index && own.lies_behind());
                self.keyed.extend(is_picked.then_some(behind));
                if recipe.tabled(index).is_some() {
                    self.keyed.extend([given, behind]);
                    self.tabled.push(given);
                }
                Target::start_of(given)
            } else if is_copy {
                let copy = self.memory.object(Origin::Local(root), element);
                let holds_pointers = types.contains(pointee, &mut Ty::is_pointer);
                // A constructor of its own may have given its address away.
                if holds_pointers && types.record(pointee).is_none_or(|record| !record.copies_bitwise) {
                    Target::anywhere_in(OUTSIDE)
                } else {
                    holds_pointers.then(|| self.memory.holds_pointers_into(copy, OUTSIDE));
                    Target::start_of(copy)
                }
            } else {
                Target::anywhere_in(OUTSIDE)
            };
            self.targets[scope.node(root, value)].push(target);
        }
    }

    fn cells(&mut self, address: Node, scalar: Ty, types: &Types) -> Vec<CellId> {
        let (size, kinds) = (types.size(scalar) as i64, kind_of(scalar, types));
        self.targets[address].iter().map(|&target| self.memory.cell(Cell { target, size, kinds })).collect()
    }

    fn derive(&mut self, scope: &Scope, site: Site, change: impl Fn(Target) -> Target) {
        let derived: Vec<Target> = self.targets[scope.arg(site, 0)].iter().copied().map(change).collect();
        self.flow(derived, scope.result(site));
    }

    fn run(&mut self, scope: &Scope, site: Site, makes_pointers: bool) {
        let (inst, types) = (site.inst, &scope.module.types);
        let ty = |index| scope.types[scope.arg(site, index)];
        let mut footprint = Footprint::default();
        match inst.op {
            Op::Local { .. } | Op::Allocate(_) | Op::Reallocate => {
                let pointee = scope.types[scope.result(site)].pointee();
                let (origin, element) = if inst.args.is_empty() {
                    (Origin::Local(site.function), Some(types.element(pointee)))
                } else {
                    (Origin::Heap, None)
                };
                let object =
                    *self.allocated.entry(inst.id).or_insert_with(|| self.memory.object(origin, element));
                self.flow([Target::start_of(object)], scope.result(site));
                // The new block counts as the old one too, and so holds what that held.
                if inst.op == Op::Reallocate {
                    self.derive(scope, site, |target| target);
                }
            }
            op if op.is_address() => {
                let step = scope.displacement(site).expect("it derives an address");
                let typing = match (op, types.record(ty(0).pointee())) {
                    (Op::Field(_), Some(Record { is_union: true, is_standard: true, .. })) => Typing::Reused,
                    (Op::Field(_), Some(Record { is_union: true, .. })) => Typing::Cast,
                    _ => Typing::Declared,
                };
                self.derive(scope, site, |target| Target {
                    offset: target.offset.moved(step, scope.values(site)),
                    typing: target.typing.max(typing),
                    ..target
                });
            }
            Op::TableSlot { .. } => {
                let table = *self.table.get_or_insert_with(|| self.memory.object(Origin::Static, None));
                let shadows = self.targets[scope.arg(site, 1)].clone();
                self.flow(shadows.into_iter().chain([Target::anywhere_in(table)]), scope.result(site));
            }
            Op::StandIn(StandInOp::Annex(number)) => {
                let element = Some(scope.types[scope.result(site)].pointee());
                let annex = *self
                    .annexes
                    .entry((number, element))
                    .or_insert_with(|| self.memory.object(Origin::Heap, element));
                self.flow([Target::start_of(annex)], scope.result(site));
            }
            Op::Convert => self.convert(scope, site, makes_pointers),
            Op::Load => {
                footprint.reads = self.cells(scope.arg(site, 0), ty(0).pointee(), types);
                let loaded: Vec<Target> =
                    footprint.reads.iter().flat_map(|&cell| self.memory.pointers_in(cell)).collect();
                self.flow(loaded, scope.result(site));
            }
            Op::Gpu(GpuOp::Shared { variable, .. }) => {
                // All that is declared `extern` starts at one address.
                let pointee = scope.module.globals[variable].address.pointee();
                let (key, element) =
                    ((types.size(pointee) > 0).then_some(variable), Some(types.element(pointee)));
                let object = *self
                    .block_shared
                    .entry(key)
                    .or_insert_with(|| self.memory.object(Origin::Local(site.function), element));
                self.flow([Target::start_of(object)], scope.result(site));
            }
            op if op.is_store() => {
                footprint.writes = self.cells(scope.arg(site, 0), ty(1), types);
                let stored = self.targets[scope.arg(site, 1)].clone();
                footprint.writes.iter().for_each(|&cell| self.store(&stored, cell));
            }
            _ if touches_bytes(inst) => footprint = self.bytes(scope, site),
            op @ Op::CallOriginal(callee) if scope.module.rule(op).is_some() => {
                let written = |function| touched(scope, function, true);
                self.writes_beyond.entry(op).or_insert_with(|| writes_beyond(scope.module, callee, written));
                footprint = self.call_with_rule(scope, site);
            }
            Op::CallOriginal(_) | Op::CallVirtual(_) | Op::CallIndirect(_) => {
                footprint = self.opaque_call(scope, site)
            }
            _ => {}
        }
        if !footprint.reads.is_empty() || !footprint.writes.is_empty() {
            self.footprints.insert(inst.id, footprint);
        }
    }

    fn convert(&mut self, scope: &Scope, site: Site, makes_pointers: bool) {
        let (from, to, types) = (scope.arg(site, 0), scope.result(site), &scope.module.types);
        if !scope.types[to].is_pointer() || !scope.types[from].is_pointer() {
            // Whatever passes through an integer passes through memory outside, as far as we can tell.
            if makes_pointers {
                let outside = self.memory.cell(Cell::whole(OUTSIDE, Access::POINTER));
                let exposed: Vec<Target> = self.objects(from).map(Target::anywhere_in).collect();
                self.store(&exposed, outside);
                let any =
                    self.memory.pointers_in(outside).into_iter().filter(|_| scope.types[to].is_pointer());
                self.flow(any.map(|target| Target { typing: Typing::Cast, ..target }), to);
            }
            return;
        }
        let view = types.element(scope.types[to].pointee()).unqualified();
        for mut target in self.targets[from].clone() {
            if view != Ty::VOID {
                let object = &mut self.memory.objects[target.object];
                if object.origin == Origin::Heap {
                    object.element.get_or_insert(view);
                }
                let is_own_type = object.element.map(Ty::unqualified) == Some(view);
                let is_trusted =
                    scope.module.is_standard(site.inst.pos.spot) && types.integer(view).is_none();
                target.typing = match target.typing {
                    _ if is_own_type && target.offset.is_multiple_of(types.size(view) as i64) => {
                        Typing::Declared
                    }
                    Typing::Declared | Typing::Reused if is_trusted => Typing::Reused,
                    _ => Typing::Cast,
                };
            }
            self.flow([target], to);
        }
    }
}

/// Whether it reaches memory through its arguments in another way than one load or store does. A transfer's model
/// stands for the transfer, and what the tape copies for itself carries no derivative.
pub fn touches_bytes(inst: &Inst) -> bool {
    let effects = inst.op.effects();
    let is_plain = inst.op == Op::Load || effects.stores_argument;
    let is_aside = effects.frees || effects.uses_tape || !inst.blocks.is_empty();
    effects.addresses().next().is_some() && !is_plain && !is_aside
}
