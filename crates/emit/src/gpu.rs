//! Launches, CUDA's variables, and the room that each thread of a kernel has for its tape.

use gradsmith_ir::*;

use crate::code::Linkage;
use crate::expression::{Expr, list};
use crate::function::Writer;
use crate::items::Section;
use crate::spelling::{Declared, Speller};

/// In bytes, for the stack and for the blocks: what a thread starts with if its need has no bound, and the most. Only
/// the threads that are running have local memory, so there they can have more.
const USUAL_ROOM: u64 = 256;
const USUAL_LOCAL_ROOM: u64 = 2 << 10;
const LARGEST_ROOM: u64 = 32 << 10;
/// As in `gradsmith/cuda_tape.h`.
const ALIGNMENT: u64 = 16;

/// The bytes that a thread puts on its stack and in blocks. None where that has no bound.
#[derive(Clone, Copy)]
struct Need([Option<u64>; 2]);

impl Need {
    fn combined(self, other: Need, combine: fn(u64, u64) -> u64) -> Need {
        Need([0, 1].map(|part| self.0[part].zip(other.0[part]).map(|(one, other)| combine(one, other))))
    }

    /// With no count, only nothing has a bound.
    fn times(self, count: Option<u64>) -> Need {
        Need(self.0.map(|bytes| if bytes == Some(0) { bytes } else { Some(bytes?.saturating_mul(count?)) }))
    }

    fn rooms(self, usual: u64) -> [u64; 2] {
        self.0.map(|bytes| {
            bytes.filter(|&bytes| bytes <= LARGEST_ROOM).unwrap_or(usual).next_multiple_of(ALIGNMENT)
        })
    }

    fn fits(self) -> bool {
        self.0.iter().all(|bytes| bytes.is_some_and(|bytes| bytes <= LARGEST_ROOM))
    }
}

impl Linkage<'_> {
    fn need(&self, types: &Types, id: FuncId, callers: &mut Vec<FuncId>) -> Need {
        if callers.contains(&id) {
            return Need([None; 2]);
        }
        callers.push(id);
        let need = self.need_of_block(types, &self.functions[id].values, &self.functions[id].body, callers);
        callers.pop();
        need
    }

    fn need_of_block(
        &self,
        types: &Types,
        values: &Values,
        block: &Block,
        callers: &mut Vec<FuncId>,
    ) -> Need {
        let count = |value: Value| values.as_int(value).map(|count| count.max(0) as u64);
        let taken = |bytes: Option<u64>| {
            Need([Some(0), bytes.map(|bytes| bytes.min(1 << 40).next_multiple_of(ALIGNMENT))])
        };
        let mut total = Need([Some(0); 2]);
        for inst in &block.insts {
            let nested = inst.blocks.iter().map(|nested| self.need_of_block(types, values, nested, callers));
            let own = match (inst.op, nested.reduce(|one, other| one.combined(other, u64::max))) {
                (Op::Push, _) => {
                    Need([Some(inst.args.iter().map(|&arg| types.size(values.ty(arg))).sum()), Some(0)])
                }
                (Op::Reserve, _) => taken(
                    count(inst.args[0])
                        .map(|count| count.saturating_mul(types.size(values.ty(inst.result()).pointee()))),
                ),
                (Op::Allocate(Allocator::Tape | Allocator::Shadow), _) => taken(count(inst.args[0])),
                (Op::Call(callee), _) if self.needs_tape(callee) => self.need(types, callee, callers),
                (Op::For { .. }, Some(iteration)) => {
                    let bounds = values.as_int(inst.args[0]).zip(values.as_int(inst.args[1]));
                    iteration.times(bounds.map(|(low, high)| high.saturating_sub(low).max(0) as u64))
                }
                (Op::Loop { .. } | Op::Team, Some(iteration)) => iteration.times(None),
                (_, Some(arm)) => arm,
                (_, None) => continue,
            };
            total = total.combined(own, u64::saturating_add);
        }
        total
    }

    /// `launch`, with room for the shadow of dynamic shared memory if the kernel has one.
    pub fn launch_of(&self, module: &Module, kernel: FuncId, launch: &str) -> String {
        let is_dynamic_shadow = |inst: &Inst| match inst.op {
            Op::Gpu(GpuOp::Shared { variable, is_shadow }) => {
                is_shadow && module.types.size(module.globals[variable].address.pointee()) == 0
            }
            _ => false,
        };
        let reached = callees_first(self.functions, [kernel]);
        match reached.into_iter().any(|id| self.functions[id].body.any(is_dynamic_shadow)) {
            true => format!("cuda::with_dynamic_shadow({launch})"),
            false => launch.into(),
        }
    }
}

impl Writer<'_> {
    /// Returns the parameter that it needs for that, if any.
    pub fn provide_gpu_tape(&mut self, id: FuncId, is_entry: bool) -> Option<String> {
        let (linkage, types) = (self.linkage, &self.speller.module.types);
        let direction = match linkage.roles[id] {
            _ if !is_entry && !linkage.functions[id].is_kernel() => return Some("cuda::Tape& tape".into()),
            Role::ForwardPass => "kRecording",
            Role::Pullback => "kRetracing",
            _ => {
                let [stack, blocks] = linkage.need(types, id, &mut Vec::new()).rooms(USUAL_LOCAL_ROOM);
                self.lines.push(format!("cuda::LocalRoom<{stack}, {blocks}> records;"));
                self.lines.push("cuda::Tape tape(records);".into());
                return None;
            }
        };
        self.lines.push(format!("cuda::Tape tape(records, cuda::{direction});"));
        Some("cuda::Records records".into())
    }

    pub fn launch(&mut self, id: FuncId, args: &[Expr]) -> Expr {
        let (linkage, speller, kernel) = (self.linkage, self.speller, &self.linkage.functions[id]);
        let (args, own) = args.split_at(args.len() - LAUNCH_ARGUMENTS);
        let [grid, block] =
            [&own[..3], &own[3..6]].map(|axes| axes.iter().map(Expr::bare).collect::<Vec<_>>().join(", "));
        let launch = self.names.declare(Some("launch"));
        let made = format!("cuda::Launch{{dim3({grid}), dim3({block}), {}, {}}}", own[6].text, own[7].text);
        self.lines
            .push(format!("const cuda::Launch {launch} = {};", linkage.launch_of(speller.module, id, &made)));

        let mut passed =
            vec![Expr::atom(linkage.names[&id].clone(), Ty::VOID), Expr::atom(launch.clone(), Ty::VOID)];
        passed.extend(
            args.iter()
                .zip(&kernel.body.params)
                .map(|(arg, &param)| speller.coerce(arg, kernel.values.ty(param))),
        );
        let (role, records) = (linkage.roles[id], &own[8].text);
        let records = match role {
            Role::ForwardPass if linkage.needs_tape(id) => {
                let need = linkage.need(&speller.module.types, id, &mut Vec::new());
                let [stack, blocks] = need.rooms(USUAL_ROOM);
                Some(format!(
                    "cuda::record({}, {records}, {launch}, {stack}, {blocks}, {})",
                    self.tape,
                    need.fits()
                ))
            }
            Role::Pullback if linkage.needs_tape(id) => Some(format!("cuda::recorded({records})")),
            _ => None,
        };
        passed.extend(records.map(|records| Expr::atom(records, Ty::VOID)));
        let function = if role == Role::Pullback { "launch_back" } else { "launch" };
        Expr::atom(format!("cuda::{function}({})", list(&passed)), Ty::VOID)
    }
}

impl Speller<'_> {
    pub fn gpu_variable(&self, op: GpuOp, ty: Ty) -> Expr {
        let (variable, is_shadow) = match op {
            GpuOp::Coordinate(coordinate, axis) => return Expr::atom(coordinate.spelling(axis), ty),
            GpuOp::Shared { variable, is_shadow } => (variable, is_shadow),
            _ => unreachable!("{op:?} is not pure"),
        };
        let (types, object) = (&self.module.types, ty.pointee());
        if types.size(object) == 0 {
            return self.at_offset(
                if is_shadow { "cuda::dynamic_shadow()" } else { "cuda::dynamic_memory()" },
                0,
                ty,
            );
        }
        let is_plain = types.is_scalar(types.element(object));
        let stem = format!("{}{}", if is_shadow { "d_" } else { "" }, self.module.globals[variable].name);
        // The number keeps variables of one name and type apart.
        let what = if is_shadow { Declared::Shadow(variable) } else { Declared::Global(variable) };
        let spelled = self.ty(object);
        let name = self.declare_once(what, Section::Data, &stem, |name| {
            let declared =
                if is_plain { self.declarator(object, name) } else { format!("Storage<{spelled}> {name}") };
            format!("__shared__ {declared};  // variable {}\n", variable.as_u32())
        });
        if is_plain {
            self.address_of(Expr::atom(name, object), ty)
        } else {
            Expr::atom(format!("{name}.get()"), ty)
        }
    }
}
