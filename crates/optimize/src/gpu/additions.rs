//! Chooses how a kernel adds to each adjoint that its threads may share: plainly where each has an element of its own,
//! after a sum over the warp where all have the same, and otherwise atomically.

use std::collections::BTreeMap;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use gradsmith_analysis::Linear;
use gradsmith_analysis::{Definitions, Finished};

/// An address as a pointer that all threads have, and the bytes from each thread's element to the next.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Pattern {
    /// At this offset, for all threads.
    Same(Value, i64),
    Own {
        root: Value,
        stride: i64,
        reach: Reach,
    },
    Other(Value),
}

/// How many elements the threads have among them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Reach {
    OneEach,
    /// They stride over the grid up to this parameter or constant.
    Below(Value),
    Unknown,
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
    refiner.b.finish_like(kernel, params, results)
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
        let is_grid = |all| self.is_blocks_times(all, Coordinate::GridDim);
        let grids = count(&|term| self.is_product(term, &is_grid, &|_| true));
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
            let end = terms.keys().find_map(|&term| self.end_of_strides(term)).filter(|_| grids == 1);
            let reach = if grids == 0 { Reach::OneEach } else { end.map_or(Reach::Unknown, Reach::Below) };
            Pattern::Own { root, stride, reach }
        } else {
            Pattern::Other(root)
        }
    }

    fn unconverted(&self, value: Value) -> Value {
        match self.old.definition(value) {
            Some((Op::Convert, &[inner])) if self.is_wide(value) && self.is_wide(inner) => {
                self.unconverted(inner)
            }
            _ => value,
        }
    }

    /// For `iteration * step` in a loop that goes from the thread's number to an end in such steps: that end.
    fn end_of_strides(&self, term: Value) -> Option<Value> {
        let parts = |value, op| {
            self.old.definition(self.unconverted(value)).filter(|own| own.0 == op).map(|own| own.1)
        };
        let (factors, mut iterations) = (parts(term, Op::Binary(BinaryOp::Mul))?, None);
        self.map.old.body.walk(&mut |inst| {
            if matches!(inst.op, Op::For { .. }) && inst.blocks[0].params[0] == self.unconverted(factors[0]) {
                iterations = Some(inst.args[1]);
            }
        });
        // As `loops.rs` counts them: start < end ? distance / step : 0.
        let &[enters, count, _] = parts(iterations?, Op::Select)? else { return None };
        let &[start, end] = parts(enters, Op::Compare(Comparison::Lt))? else { return None };
        let (start, end) = (Linear::of(&self.old, start), self.unconverted(end));
        let is_number =
            start.terms.keys().any(|&term| self.is(term, Coordinate::ThreadIdx)) && start.constant == 0;
        let is_given = self.map.old.body.params.contains(&end) || self.old.values().is_constant(end);
        (is_number && is_given && parts(count, Op::Binary(BinaryOp::Div)).is_some()).then_some(end)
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
                Pattern::Own { reach, .. } => {
                    patterns.len() == 1 || (reach != Reach::Unknown && memory.is_none())
                }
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

    /// The first thread's address, the stride, and a number that no index reaches if it is beyond the grid.
    fn place(&mut self, pattern: Pattern) -> [Value; 3] {
        let (offset, stride, reach) = match pattern {
            Pattern::Own { stride, reach, .. } => (0, stride, reach),
            Pattern::Same(_, offset) => (offset, 0, Reach::OneEach),
            Pattern::Other(_) => unreachable!("it is not bounded"),
        };
        let end = if let Reach::Below(end) = reach { self.get(end) } else { self.b.int(Ty::LONG, 0) };
        let root = self.get(pattern.root());
        let first = if offset == 0 { root } else { self.b.view(root, offset, Ty::CHAR) };
        [first, self.b.int(Ty::LONG, stride), self.b.convert(end, Ty::LONG)]
    }
}
