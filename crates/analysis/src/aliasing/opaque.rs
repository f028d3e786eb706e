//! What is assumed of code that we cannot see into: calls with no body, and operations on bytes.
//!
//! A call may read and write all that its arguments reach, within what their types allow, and, unless its
//! effect is known, any mutable global. Library code that could not be lowered may hold the user's values
//! under any type and call the user's code, so it counts as the user's.

use gradsmith_ir::*;

use super::memory::*;
use super::pointers::{Footprint, KindsTouched, Pointers};
use crate::access::Access;
use crate::program::scope::{Node, Scope, Site};

/// The kinds of scalar in an object of this type; any at all for `void`.
fn kinds_in(ty: Ty, types: &Types) -> Access {
    let mut kinds = kind_of(Ty::INT, types);
    let is_unknown = types.contains(ty, &mut |part| {
        if types.is_scalar(part) {
            kinds = kinds.with(kind_of(part, types));
        }
        part == Ty::VOID
            || matches!(types.def(part), Some(TypeDef::Other { may_hold_floats: true, .. }))
            || types.record(part).is_some_and(|record| record.align == 0)
    });
    if is_unknown { Access::ALL } else { kinds }
}

/// Whether it has an array of bytes, in which objects of any type may be built.
fn is_storage(ty: Ty, types: &Types) -> bool {
    types.contains(ty, &mut |part| {
        types
            .array(part)
            .is_some_and(|(element, _)| element != Ty::CHAR && types.integer(element) == Some((8, false)))
    })
}

/// Whether it points to its own kind, as the part of a list's or tree's node that the compiled library links.
fn is_link(ty: Ty, types: &Types) -> bool {
    types
        .record(ty)
        .is_some_and(|record| record.fields.iter().any(|field| field.ty.unqualified() == ty.pointer()))
}

/// Whether it may pass on the numbers it is given where we cannot follow: as bits, or to another process.
pub fn hides_numbers(callee: &Declaration) -> bool {
    callee.effect == Effect::Hides
        || matches!(&callee.body, Err(Missing::Construct { what, .. }) if what == "a bit cast")
}

/// For each argument: whether the call, or the rule that runs in its place, may write beyond what that points to.
pub fn writes_beyond(
    module: &Module,
    callee: DeclId,
    written: impl Fn(DeclId) -> Vec<KindsTouched>,
) -> Vec<bool> {
    let declaration = &module.declarations[callee];
    let (made, count) = (usize::from(declaration.makes_object()), declaration.all_parameters().len());
    let written = |function| written(function).into_iter().map(|[_, far]| far != Access::NONE);
    match module.rule(Op::CallOriginal(callee)) {
        Some(Rule::Pullback { forward: RuleForward::Original, .. }) => written(callee).collect(),
        Some(Rule::Pushforward(rule) | Rule::Pullback { forward: RuleForward::Given(rule), .. }) => {
            // The rule takes the arguments, and then their duals.
            let is_tagged = declaration.syntax == CallSyntax::Constructor;
            let first = usize::from(module.declarations[rule].makes_object()) + usize::from(is_tagged);
            let all: Vec<bool> = written(rule).collect();
            let (written, for_result) = (&all[first..], all.contains(&true));
            let own = (0..count - made).map(|index| written[index] || written[index + count - made]);
            std::iter::repeat_n(for_result, made).chain(own).collect()
        }
        _ => vec![true; count],
    }
}

impl Pointers {
    /// Whether a call to an unknown target stops the program, as it could write numbers that we track.
    pub fn is_fenced(&self, scope: &Scope, site: Site) -> bool {
        let types = &scope.module.types;
        let reaches_float = |ty: Ty| ty.is_pointer() && (ty.pointee() == Ty::VOID || types.reaches_float(ty));
        match site.inst.op {
            Op::CallIndirect(signature) => {
                let signature = &scope.module.declarations[signature];
                let is_known = |object| object == CONSTANT || object == STAND_IN;
                self.objects(scope.arg(site, 0)).all(is_known)
                    || signature
                        .all_parameters()
                        .iter()
                        .chain([&signature.result])
                        .any(|parameter| reaches_float(parameter.ty))
            }
            Op::CallVirtual(method) if scope.module.is_fallback(site.inst.op) => {
                let this = usize::from(scope.module.declarations[method].result.passing == Passing::Object);
                let is_ours = |index| {
                    self.objects(scope.arg(site, index)).any(|object| object != OUTSIDE && object != CONSTANT)
                };
                let is_tracked = |index| index == this || reaches_float(scope.types[scope.arg(site, index)]);
                self.targets[scope.arg(site, this)].is_empty()
                    || (0..site.inst.args.len()).any(|index| is_tracked(index) && is_ours(index))
            }
            _ => false,
        }
    }

    /// The cells that a pointer leads to, and those that the pointers in them do.
    fn near_and_far(
        &mut self,
        pointer: Node,
        size: Option<i64>,
        kinds: [Access; 2],
    ) -> (Vec<CellId>, Vec<CellId>) {
        let near = self.window(pointer, size, kinds[0]);
        let pointed_to =
            near.iter().flat_map(|&cell| self.memory.pointers_in(cell)).map(|target| target.object);
        let objects = self.memory.reachable(pointed_to);
        (near, objects.into_iter().map(|object| self.memory.cell(Cell::whole(object, kinds[1]))).collect())
    }

    /// The rule, or the annotation, answers for all that the function does to derivatives.
    pub fn call_with_rule(&mut self, scope: &Scope, site: Site) -> Footprint {
        let Op::CallOriginal(callee_id) = site.inst.op else { unreachable!("it has a rule") };
        let (callee, types) = (&scope.module.declarations[callee_id], &scope.module.types);
        let writes_beyond = self.writes_beyond[&site.inst.op].clone();
        let (mut footprint, mut arguments) = (Footprint::default(), Vec::new());
        for (index, parameter) in callee.all_parameters().iter().enumerate() {
            let (mut near, mut far) = (Vec::new(), Vec::new());
            if parameter.ty.is_pointer() {
                let size =
                    (parameter.passing != Passing::Value).then(|| types.size(parameter.ty.pointee()) as i64);
                (near, far) = self.near_and_far(
                    scope.arg(site, index),
                    size,
                    [kinds_in(parameter.ty.pointee(), types), Access::ALL],
                );
                // The elements of an array with a length hold no pointers.
                if callee.length_of(index).is_some() {
                    far.clear();
                }
                // Text and the like needs no shadow, unless the result may point into it.
                let matters = !parameter.ty.points_to_const()
                    || parameter.ty.pointee() == Ty::VOID
                    || types.reaches_float(parameter.ty)
                    || callee.result.ty.is_pointer()
                    || callee.makes_object();
                footprint.reads.extend(near.iter().chain(&far).filter(|_| matters));
                let beyond = far.iter().filter(|_| writes_beyond[index]);
                footprint
                    .writes
                    .extend(near.iter().chain(beyond).filter(|_| !parameter.ty.points_to_const()));
            }
            arguments.push((near, far));
        }
        // The handles that a message takes lead to nothing of the user's.
        footprint.writes.retain(|&cell| {
            self.memory.origin(self.object_of(cell)) != Origin::Constant && callee.message_step().is_none()
        });
        let reached: Vec<Target> = match scope.module.rule(site.inst.op) {
            Some(Rule::Constant) => vec![Target::anywhere_in(OUTSIDE)],
            _ => footprint.reads.iter().map(|&cell| Target::anywhere_in(self.object_of(cell))).collect(),
        };
        for &cell in arguments.iter().take(usize::from(callee.makes_object())).flat_map(|(near, _)| near) {
            self.store(&reached, cell);
        }
        if callee.returned().is_some_and(Ty::is_pointer) {
            self.flow(reached, scope.result(site));
        }
        self.rule_arguments.insert(site.inst.id, arguments);
        footprint
    }

    /// The lists' links count as read, so that they are kept, and as written by no one, so that they lead nowhere.
    fn registration(&mut self, scope: &Scope, site: Site, args: &[Node]) -> Footprint {
        let mut footprint = Footprint::default();
        for &arg in args.iter().filter(|&&arg| scope.types[arg].is_pointer()) {
            let size = scope.module.types.size(scope.types[arg].pointee()) as i64;
            footprint.reads.extend(self.window(arg, Some(size), Access::ALL.without(Access::FLOATS)));
        }
        if site.inst.results.first().is_some_and(|&result| scope.values(site).ty(result).is_pointer()) {
            self.flow([Target::anywhere_in(OUTSIDE)], scope.result(site));
        }
        footprint
    }

    fn window(&mut self, pointer: Node, size: Option<i64>, kinds: Access) -> Vec<CellId> {
        let cell = |target: Target| {
            let kinds = if target.typing == Typing::Cast { Access::ALL } else { kinds };
            size.map_or(Cell::whole(target.object, kinds), |size| Cell {
                target: Target {
                    typing: if target.typing == Typing::Cast { Typing::Declared } else { target.typing },
                    ..target
                },
                size,
                kinds,
            })
        };
        self.targets[pointer].iter().map(|&target| self.memory.cell(cell(target))).collect()
    }

    pub fn bytes(&mut self, scope: &Scope, site: Site) -> Footprint {
        let effects = site.inst.op.effects();
        let count = effects.byte_count.and_then(|count| scope.values(site).as_int(site.inst.args[count]));
        let size = count.filter(|size| (0..UNBOUNDED).contains(size));
        let mut window = |index| {
            let pointer = scope.arg(site, index);
            let typed = scope.cast_from.get(&pointer).copied().unwrap_or(pointer);
            let (ty, types) = (scope.types[typed].pointee(), &scope.module.types);
            let has_bytes =
                types.contains(ty, &mut |part| types.integer(part).is_some_and(|(bits, _)| bits == 8));
            self.window(pointer, size, if has_bytes { Access::ALL } else { kinds_in(ty, types) })
        };
        let [writes, reads] =
            [effects.writes, effects.reads].map(|touched| touched.argument().map_or(Vec::new(), &mut window));
        let copied: Vec<Target> = reads.iter().flat_map(|&cell| self.memory.pointers_in(cell)).collect();
        for &cell in &writes {
            // Pointers that are copied into a buffer of bytes may be copied out of it again.
            let cell = if copied.is_empty() {
                cell
            } else {
                self.memory.cell(Cell { kinds: Access::POINTER, ..self.memory.cells[cell] })
            };
            self.store(&copied, cell);
        }
        Footprint { reads, writes }
    }

    pub fn opaque_call(&mut self, scope: &Scope, site: Site) -> Footprint {
        let (inst, types) = (site.inst, &scope.module.types);
        let (Op::CallOriginal(callee) | Op::CallVirtual(callee) | Op::CallIndirect(callee)) = inst.op else {
            unreachable!("it is a call")
        };
        let callee = &scope.module.declarations[callee];
        let is_indirect = matches!(inst.op, Op::CallIndirect(_));
        if callee.never_returns || self.is_fenced(scope, site) {
            return Footprint::default();
        }
        let args: Vec<Node> =
            (usize::from(is_indirect)..inst.args.len()).map(|index| scope.arg(site, index)).collect();
        if callee.effect == Effect::Registers {
            return self.registration(scope, site, &args);
        }
        // What a stream is given to call is a manipulator, such as `std::endl`.
        let is_stream = matches!(callee.effect, Effect::Writes | Effect::Reads);
        let may_be_users = |&arg: &Value| match scope.values(site).constant(arg) {
            Some(&Const::Function(target)) => !scope.module.declarations[target].effect.is_confined(),
            _ => !is_stream,
        };
        let is_function = |ty: Ty| ty.is_pointer() && types.is_function(ty.pointee());
        let calls_back =
            inst.args.iter().any(|arg| is_function(scope.values(site).ty(*arg)) && may_be_users(arg));
        let takes_object =
            |&arg: &Node| scope.types[arg].is_pointer() && !types.is_scalar(scope.types[arg].pointee());
        let is_unlowered =
            matches!(callee.body, Err(Missing::Construct { .. })) && args.iter().any(takes_object);
        let is_users = !callee.effect.is_confined()
            || is_unlowered
            || matches!(inst.op, Op::CallVirtual(_))
            || calls_back;

        let (parameters, is_atomic) =
            (callee.all_parameters(), matches!(callee.effect, Effect::Atomic { .. }));
        let mut footprint = Footprint::default();
        let mut passes_floats = is_users;
        let mut links = Vec::new();
        for (index, &arg) in args.iter().enumerate().filter(|&(_, &arg)| scope.types[arg].is_pointer()) {
            let (ty, passing) = parameters
                .get(index)
                .map_or((scope.types[arg], Passing::Value), |parameter| (parameter.ty, parameter.passing));
            let (record, is_of_stream) =
                (types.record(ty.pointee()), is_stream && !is_users && callee.this.is_some());
            // A stream prints such an address, and does not follow it.
            if is_of_stream && ty.pointee() == Ty::VOID {
                continue;
            }
            let may_be_derived = is_users && record.is_some_and(|record| record.is_dynamic);
            let size = ((passing != Passing::Value || is_atomic) && !may_be_derived)
                .then(|| types.size(ty.pointee()) as i64);
            // The numbers of such an object are the library's settings, as a hash table's load factor is.
            let is_setting = callee.effect == Effect::Computes
                && callee.this == Some(ty)
                && record.is_some_and(|record| record.is_standard)
                && !types.contains(ty.pointee(), &mut Ty::is_pointer);
            if is_setting && !is_users {
                let integers = kind_of(Ty::INT, types);
                for whole in self.window(arg, size, integers) {
                    let cell = self.memory.cell(Cell { kinds: integers, ..self.memory.cells[whole] });
                    footprint.reads.push(cell);
                    footprint.writes.push(cell);
                }
                continue;
            }
            let kinds = if may_be_derived || is_storage(ty.pointee(), types) {
                Access::ALL
            } else {
                kinds_in(ty.pointee(), types)
            };
            // A logger holds only text, though the types of its parts may be hidden.
            let is_logger = is_of_stream && !callee.standard && record.is_some();
            let reaches_float = !is_logger && (is_users || kinds == Access::ALL || types.reaches_float(ty));
            let far_kinds = if reaches_float { Access::ALL } else { Access::ALL.without(Access::FLOATS) };
            let (near, far) = self.near_and_far(arg, size, [kinds, far_kinds]);

            let is_writable = !ty.points_to_const() || record.is_some_and(|record| record.has_mutable);
            footprint.writes.extend(near.iter().filter(|_| is_writable));
            footprint.writes.extend(far.iter().filter(|_| is_writable || is_users));
            footprint.reads.extend(near.into_iter().chain(far));
            passes_floats |= reaches_float;
            if is_link(ty.pointee(), types) {
                let nodes = self.memory.reachable(self.objects(arg));
                self.linked_by_library.extend(&nodes);
                links.extend(nodes.into_iter().map(Target::anywhere_in));
            }
        }
        if is_users {
            let globals: Vec<CellId> = self
                .memory
                .reachable([OUTSIDE])
                .into_iter()
                .map(|object| self.memory.cell(Cell::whole(object, Access::ALL)))
                .collect();
            footprint.reads.extend(&globals);
            footprint.writes.extend(globals);
        }
        let only_reads = callee.effect == Effect::Observes && !callee.makes_object();
        footprint
            .writes
            .retain(|&cell| !only_reads && self.memory.origin(self.object_of(cell)) != Origin::Constant);

        let outside = Target::anywhere_in(OUTSIDE);
        let reached = footprint.reads.iter().map(|&cell| Target::anywhere_in(self.object_of(cell)));
        let reached: Vec<Target> = reached.chain([outside]).collect();
        let (stored, returned) = match (passes_floats, links.is_empty()) {
            (true, _) => (&reached[..], &reached),
            (false, true) => (&[outside][..], &reached),
            (false, false) => (&links[..], &links),
        };
        footprint.writes.iter().for_each(|&cell| self.store(stored, cell));
        if inst.results.first().is_some_and(|&result| scope.values(site).ty(result).is_pointer()) {
            self.flow(returned.iter().copied(), scope.result(site));
        }
        footprint
    }
}
