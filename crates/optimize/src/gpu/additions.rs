//! Chooses how a kernel adds to each adjoint that its threads may share: plainly where each has an element of its own,
//! after a sum over the warp where all have the same, and otherwise atomically.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::affine::Linear;
use crate::alias::{Definitions, Finished};

/// An address as a pointer that all threads have, and the bytes from each thread's element to the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pattern {
    /// At this offset, for all threads.
    Same(Value, i64),
    Own {
        root: Value,
        stride: i64,
        repeats: bool,
    },
    Other(Value),
}

impl Pattern {
    fn root(self) -> Value {
        let (Pattern::Same(root, _) | Pattern::Own { root, .. } | Pattern::Other(root)) = self;
        root
    }
}

pub(super) fn refine(module: &Module, functions: &Functions, id: FuncId) -> Function {
    let kernel = &functions[id];
    let mut refiner = Refiner {
        b: Builder::new(module),
        map: ValueMap::new(kernel),
        old: Finished::new(module, kernel),
        uniform: uniform_values(kernel),
        alone: FxHashMap::default(),
    };
    let params = refiner.declare(&kernel.body.params);
    refiner.b.pos = Pos::at(module.declarations[kernel.origin].at);
    let callees = callees_first(functions, kernel.callees());
    if !callees.into_iter().any(|id| functions[id].body.any(|inst| inst.op == Op::ADD_SHARED)) {
        refiner.test_who_is_alone();
    }
    let results = refiner.splice(&kernel.body);
    refiner.b.finish(kernel.name.clone(), kernel.origin, params, results)
}

/// Those that the threads of a warp most likely agree on. Nothing but speed depends on it.
fn uniform_values(kernel: &Function) -> FxHashSet<Value> {
    let mut uniform = FxHashSet::from_iter(kernel.body.params.iter().copied());
    kernel.body.walk(&mut |inst| {
        let agree =
            |args: &[Value]| args.iter().all(|arg| uniform.contains(arg) || kernel.values.is_constant(*arg));
        match inst.op {
            Op::Gpu(GpuOp::Coordinate(Coordinate::ThreadIdx, _)) => {}
            Op::For { .. } if agree(&inst.args[..1]) => _ = uniform.insert(inst.blocks[0].params[0]),
            op if (op.is_pure() || op == Op::Load) && agree(&inst.args) => _ = uniform.insert(inst.result()),
            _ => {}
        }
    });
    uniform
}

struct Refiner<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    old: Finished<'a>,
    uniform: FxHashSet<Value>,
    /// By old address: the new value that says whether no other thread adds there.
    alone: FxHashMap<Value, Value>,
}

impl<'a> Rewrite<'a> for Refiner<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        if inst.op != Op::ADD_SHARED {
            return self.copy(inst);
        }
        let args = self.get_all(&inst.args);
        if let Some(&is_alone) = self.alone.get(&inst.args[0]) {
            let [plain, atomic] = [Op::Accumulate, Op::ADD_SHARED].map(|op| {
                self.b.block(|b| {
                    b.effect(op, &args);
                    Vec::new()
                })
            });
            self.b.branch(is_alone, plain, atomic);
        } else if self.uniform.contains(&inst.args[0]) {
            self.b.runtime("cuda::add_over_warp", false, &args, Ty::VOID);
        } else {
            self.copy(inst);
        }
    }
}

impl Refiner<'_> {
    fn is(&self, value: Value, coordinate: Coordinate) -> bool {
        match self.old.definition(value) {
            Some((Op::Convert, &[inner])) => self.is_wide(value) && self.is(inner, coordinate),
            definition => {
                matches!(definition, Some((Op::Gpu(GpuOp::Coordinate(own, 0)), _)) if own == coordinate)
            }
        }
    }

    fn is_wide(&self, value: Value) -> bool {
        self.old.types.integer(self.old.values().ty(value)).is_some_and(|(bits, _)| bits >= 32)
    }

    fn is_product(&self, value: Value, one: &dyn Fn(Value) -> bool, other: &dyn Fn(Value) -> bool) -> bool {
        match self.old.definition(value) {
            Some((Op::Convert, &[inner])) => self.is_wide(value) && self.is_product(inner, one, other),
            Some((Op::Binary(BinaryOp::Mul), &[left, right])) => {
                (one(left) && other(right)) || (one(right) && other(left))
            }
            _ => false,
        }
    }

    fn is_blocks_times(&self, value: Value, coordinate: Coordinate) -> bool {
        self.is_product(value, &|one| self.is(one, Coordinate::BlockDim), &|other| self.is(other, coordinate))
    }

    fn shared_variable(&self, root: Value) -> Option<GlobalId> {
        match self.old.definition(root)? {
            (Op::Gpu(GpuOp::Shared { variable, .. }), _) => Some(variable),
            _ => None,
        }
    }

    fn pattern(&self, address: Value) -> Pattern {
        let (root, Linear { terms, constant }) = Linear::of_address(&self.old, address);
        let stride = terms.values().next().copied().unwrap_or(0);
        let count = |test: &dyn Fn(Value) -> bool| terms.keys().filter(|&&term| test(term)).count();
        let threads = count(&|term| self.is(term, Coordinate::ThreadIdx));
        let blocks = count(&|term| self.is_blocks_times(term, Coordinate::BlockIdx));
        let grids = count(&|term| {
            self.is_product(term, &|all| self.is_blocks_times(all, Coordinate::GridDim), &|_| true)
        });
        let is_shared = self.shared_variable(root).is_some();
        if !is_shared && !self.map.old.body.params.contains(&root) {
            Pattern::Other(root)
        } else if terms.is_empty() {
            Pattern::Same(root, constant)
        } else if (threads, blocks) == (1, usize::from(!is_shared))
            && terms.len() == threads + blocks + if is_shared { 0 } else { grids }
            && terms.values().all(|&factor| factor == stride)
            && (0..stride).contains(&constant)
        {
            Pattern::Own { root, stride, repeats: grids > 0 }
        } else {
            Pattern::Other(root)
        }
    }

    fn test_who_is_alone(&mut self) {
        // Each static variable is a memory of its own. The rest of shared memory is one, and so is global memory.
        let mut memories: BTreeMap<Option<Option<GlobalId>>, BTreeMap<Pattern, Vec<Value>>> = BTreeMap::new();
        let (old, module) = (self.map.old, self.b.module);
        let mut is_all_known = true;
        old.body.walk(&mut |inst| {
            if matches!(inst.op, Op::ADD_SHARED | Op::Gpu(GpuOp::AddOverThreads)) {
                let pattern = self.pattern(inst.args[0]);
                let variable = self.shared_variable(pattern.root());
                is_all_known &= variable.is_some() || old.body.params.contains(&pattern.root());
                let is_static = |&id: &GlobalId| module.types.size(module.globals[id].address.pointee()) > 0;
                let memory = memories.entry(variable.map(|id| Some(id).filter(is_static))).or_default();
                memory.entry(pattern).or_default().push(inst.args[0]);
            }
        });
        for (memory, patterns) in memories.into_iter().filter(|_| is_all_known) {
            let is_bounded = |pattern: &Pattern| match *pattern {
                Pattern::Own { repeats, .. } => patterns.len() == 1 || (!repeats && memory.is_none()),
                Pattern::Same(..) => true,
                Pattern::Other(_) => false,
            };
            if !patterns.keys().all(is_bounded) {
                continue;
            }
            for (&own, addresses) in patterns.iter().filter(|(own, _)| matches!(own, Pattern::Own { .. })) {
                let mut is_alone =
                    self.b.runtime("cuda::is_one_dimensional", false, &[], Ty::BOOL).expect("a truth");
                for &other in patterns.keys().filter(|&&other| other != own) {
                    let places = [self.place(own), self.place(other)].concat();
                    let apart =
                        self.b.runtime("cuda::never_meet", false, &places, Ty::BOOL).expect("a truth");
                    is_alone = self.b.binary(BinaryOp::And, is_alone, apart);
                }
                self.b.values.suggest_name(is_alone, Some("is_alone".into()));
                self.alone.extend(addresses.iter().map(|&address| (address, is_alone)));
            }
        }
    }

    /// The first thread's address, and the stride.
    fn place(&mut self, pattern: Pattern) -> [Value; 2] {
        let (offset, stride) = match pattern {
            Pattern::Own { stride, .. } => (0, stride),
            Pattern::Same(_, offset) => (offset, 0),
            Pattern::Other(_) => unreachable!("it is not bounded"),
        };
        let root = self.get(pattern.root());
        [if offset == 0 { root } else { self.b.view(root, offset, Ty::CHAR) }, self.b.int(Ty::LONG, stride)]
    }
}
