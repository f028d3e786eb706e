//! What is assumed of code that we cannot see into: calls with no body, and operations on bytes.
//!
//! A call may read and write all that its arguments reach, within what their types allow, and, unless a system
//! header declares it, any mutable global. Library code that could not be lowered may hold the user's values
//! under any type and call the user's code, so it counts as the user's.

use gradsmith_ir::*;
use gradsmith_optimize::Access;

use super::memory::*;
use super::points_to::{Footprint, Pointers};
use super::{Node, Scope, Site};

/// The kinds of scalar in an object of this type; any at all for `void`.
fn kinds_in(ty: Ty, types: &Types) -> Access {
    let mut kinds = kind_of(Ty::INT, types);
    let is_unknown = types.contains(ty, &mut |part| {
        if types.is_scalar(part) {
            kinds = kinds.with(kind_of(part, types));
        }
        part == Ty::VOID
            || matches!(types.def(part), Some(TypeDef::Other(_)))
            || types.record(part).is_some_and(|record| record.align == 0)
    });
    if is_unknown { Access::ALL } else { kinds }
}

/// Whether it has an array of bytes, in which objects of any type may be built.
fn is_storage(ty: Ty, types: &Types) -> bool {
    types.contains(ty, &mut |part| {
        types.array(part).is_some_and(|(element, _)| types.integer(element) == Some((8, false)))
    })
}

/// Whether it points to its own kind, as the part of a list's or tree's node that the compiled library links.
fn is_link(ty: Ty, types: &Types) -> bool {
    types
        .record(ty)
        .is_some_and(|record| record.fields.iter().any(|field| field.ty.unqualified() == ty.pointer()))
}

impl Scope<'_> {
    /// A call through a pointer that we let happen only if it cannot write numbers that we track.
    pub(super) fn passes_floats_by_address(&self, site: Site) -> bool {
        let Op::CallIndirect(signature) = site.inst.op else { return false };
        let reaches_float =
            |ty: Ty| ty.is_pointer() && (ty.pointee() == Ty::VOID || self.module.types.reaches_float(ty));
        let signature = &self.module.declarations[signature];
        signature
            .all_parameters()
            .iter()
            .chain([&signature.result])
            .any(|parameter| reaches_float(parameter.ty))
    }
}

impl Pointers {
    pub(super) fn may_leave_known_targets(&self, scope: &Scope, site: Site) -> bool {
        self.objects(scope.arg(site, 0)).any(|object| object != CONSTANT)
    }

    fn window(&mut self, pointer: Node, size: Option<i64>, kinds: Access) -> Vec<CellId> {
        let cell = |target: Target| {
            let kinds = if target.is_cast { Access::ALL } else { kinds };
            size.map_or(Cell::whole(target.object, kinds), |size| Cell {
                target: Target { is_cast: false, ..target },
                size,
                kinds,
            })
        };
        self.targets[pointer].iter().map(|&target| self.memory.cell(cell(target))).collect()
    }

    pub(super) fn bytes(&mut self, scope: &Scope, site: Site) -> Footprint {
        let size = scope.values(site).as_int(site.inst.args[2]).filter(|size| (0..UNBOUNDED).contains(size));
        let mut window = |index| {
            let pointer = scope.arg(site, index);
            let typed = scope.cast_from.get(&pointer).copied().unwrap_or(pointer);
            self.window(pointer, size, kinds_in(scope.types[typed].pointee(), &scope.module.types))
        };
        let writes = window(0);
        let reads = if site.inst.op == Op::FillBytes { Vec::new() } else { window(1) };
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

    pub(super) fn opaque_call(&mut self, scope: &Scope, site: Site) -> Footprint {
        let (inst, types) = (site.inst, &scope.module.types);
        let (Op::CallOriginal(callee) | Op::CallVirtual(callee) | Op::CallIndirect(callee)) = inst.op else {
            unreachable!("it is a call")
        };
        let callee = &scope.module.declarations[callee];
        let is_indirect = matches!(inst.op, Op::CallIndirect(_));
        if callee.never_returns
            || (is_indirect
                && (scope.passes_floats_by_address(site) || !self.may_leave_known_targets(scope, site)))
        {
            return Footprint::default();
        }
        let args: Vec<Node> =
            (usize::from(is_indirect)..inst.args.len()).map(|index| scope.arg(site, index)).collect();
        let calls_back = args
            .iter()
            .any(|&arg| scope.types[arg].is_pointer() && types.is_function(scope.types[arg].pointee()));
        let is_stream_manipulator = callee.this.is_some() && callee.name.starts_with("operator");
        let is_unlowered = matches!(callee.body, Err(Missing::Construct { .. }));
        let is_users = !callee.system
            || is_unlowered
            || matches!(inst.op, Op::CallVirtual(_))
            || (calls_back && !is_stream_manipulator);

        let parameters = callee.all_parameters();
        let mut footprint = Footprint::default();
        let mut passes_floats = is_users;
        let mut links = vec![Target::anywhere_in(OUTSIDE)];
        for (index, &arg) in args.iter().enumerate().filter(|&(_, &arg)| scope.types[arg].is_pointer()) {
            let (ty, passing) = parameters
                .get(index)
                .map_or((scope.types[arg], Passing::Value), |parameter| (parameter.ty, parameter.passing));
            let record = types.record(ty.pointee());
            let may_be_derived = is_users && record.is_some_and(|record| record.is_irregular);
            let size =
                (passing != Passing::Value && !may_be_derived).then(|| types.size(ty.pointee()) as i64);
            let kinds = if may_be_derived || is_storage(ty.pointee(), types) {
                Access::ALL
            } else {
                kinds_in(ty.pointee(), types)
            };
            let near = self.window(arg, size, kinds);
            let pointed_to: Vec<ObjectId> = near
                .iter()
                .flat_map(|&cell| self.memory.pointers_in(cell))
                .map(|target| target.object)
                .collect();
            let reaches_float = is_users || kinds == Access::ALL || types.reaches_float(ty);
            let far_kinds = if reaches_float { Access::ALL } else { Access::ALL.without(Access::FLOATS) };
            let far: Vec<CellId> = self
                .memory
                .reachable(pointed_to)
                .into_iter()
                .map(|object| self.memory.cell(Cell::whole(object, far_kinds)))
                .collect();

            let is_writable = !ty.points_to_const() || record.is_some_and(|record| record.has_mutable);
            footprint.writes.extend(near.iter().filter(|_| is_writable));
            footprint.writes.extend(far.iter().filter(|_| is_writable || is_users));
            footprint.reads.extend(near.into_iter().chain(far));
            passes_floats |= reaches_float;
            if is_link(ty.pointee(), types) {
                links.extend(self.memory.reachable(self.objects(arg)).into_iter().map(Target::anywhere_in));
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
        footprint.writes.retain(|&cell| self.memory.cells[cell].target.object != CONSTANT);

        let outside = Target::anywhere_in(OUTSIDE);
        let reached: Vec<Target> = footprint
            .reads
            .iter()
            .map(|&cell| Target::anywhere_in(self.object_of(cell)))
            .chain([outside])
            .collect();
        for &cell in &footprint.writes {
            self.store(if passes_floats { &reached } else { &links }, cell);
        }
        if inst.results.first().is_some_and(|&result| scope.values(site).ty(result).is_pointer()) {
            self.flow(reached, scope.result(site));
        }
        footprint
    }
}
