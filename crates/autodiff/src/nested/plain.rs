//! Rewrites a derivative with only the operations that a sweep can differentiate.

use gradsmith_analysis::BorderKind;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

/// A node of a stack has its value first, and here the address of the node below.
const LINK: i64 = 16;

/// Each type has a stack of its own, in each nested request.
pub(crate) struct Stacks {
    pub execute: DeclId,
    pub types: Vec<Ty>,
}

impl Stacks {
    /// It is odd, as the address of no other annex is.
    fn key(&mut self, ty: Ty) -> i64 {
        let place = self.types.iter().position(|&own| own == ty).unwrap_or(self.types.len());
        self.types.extend((place == self.types.len()).then_some(ty));
        (i64::from(self.execute.as_u32()) << 13 | place as i64) * 2 + 1
    }
}

/// Or else what stands in the way.
pub(crate) fn rewrite(
    module: &Module,
    function: &Function,
    stacks: &mut Stacks,
    is_parallel: bool,
) -> Result<Function, &'static str> {
    let (mut obstacle, mut stacked) = (None, Vec::new());
    function.body.walk(&mut |inst| {
        obstacle = obstacle.or(match inst.op {
            Op::Push | Op::Pop if is_parallel => Some("threads would share its tape"),
            Op::Team | Op::Sync(_) | Op::Gpu(_) => Some("it uses threads"),
            Op::TableSlot { .. } => Some("it keeps derivatives in memory that has no adjoint"),
            Op::Regrow | Op::BlockSize => Some("it calls `realloc`"),
            Op::StandIn(StandInOp::Annex(_)) => {
                Some("it uses a sparse solver, or the tape of another nested gradient")
            }
            Op::Runtime { name, .. } if !name.starts_with("overlap::") => {
                Some("it needs a part of the runtime that has no derivative")
            }
            op if module.message_step(op).is_some() => Some("it uses MPI"),
            _ => None,
        });
        if matches!(inst.op, Op::Push | Op::Pop) {
            stacked.extend(inst.args.iter().chain(&inst.results).map(|&own| function.values.ty(own)));
        }
    });
    if let Some(obstacle) = obstacle {
        return Err(obstacle);
    }
    let mut rewriter = Rewriter {
        b: Builder::new(module),
        map: ValueMap::new(function),
        execute: stacks.execute,
        tops: FxHashMap::default(),
    };
    rewriter.b.pos = Pos::at(module.declarations[function.origin].at);
    for ty in stacked {
        let b = &mut rewriter.b;
        rewriter.tops.entry(ty).or_insert_with(|| {
            let key = b.int(Ty::VOID.pointer(), stacks.key(ty));
            b.value(Op::StandIn(StandInOp::Annex(0)), &[key], ty.pointer().pointer())
        });
    }
    let params = rewriter.declare(&function.body.params);
    let results = rewriter.splice(&function.body);
    Ok(rewriter.b.finish_like(function, params, results))
}

/// These calls take a nested request's number in place of the tape.
pub(super) fn is_tracking(inst: &Inst) -> bool {
    matches!(
        inst.op,
        Op::Runtime {
            name: "overlap::track" | "overlap::untrack" | "overlap::any_tracked_meet",
            takes_tape: true
        }
    )
}

struct Rewriter<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    execute: DeclId,
    /// These hold the addresses of the stacks' top nodes.
    tops: FxHashMap<Ty, Value>,
}

impl Rewriter<'_> {
    fn block_of(&mut self, bytes: Value, pointer: Ty) -> Value {
        let block = self.b.value(Op::Allocate(Allocator::Tape), &[bytes], Ty::VOID.pointer());
        self.b.convert(block, pointer)
    }
}

impl<'a> Rewrite<'a> for Rewriter<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let (old, args) = (&self.map.old.values, self.get_all(&inst.args));
        let result = match inst.op {
            Op::Push => {
                for (&pushed, value) in inst.args.iter().zip(args) {
                    let (ty, bytes) = (old.ty(pushed), self.b.int(Ty::SIZE, LINK + 8));
                    let (top, node) = (self.tops[&ty], self.block_of(bytes, ty.pointer()));
                    let (below, link) = (self.b.load(top), self.b.view(node, LINK, ty.pointer()));
                    for (address, stored) in [(node, value), (link, below), (top, node)] {
                        self.b.store(address, stored);
                    }
                }
                return;
            }
            Op::Pop => {
                let ty = old.ty(inst.result());
                let node = self.b.load(self.tops[&ty]);
                let link = self.b.view(node, LINK, ty.pointer());
                let below = self.b.load(link);
                self.b.store(self.tops[&ty], below);
                self.b.load(node)
            }
            Op::Reserve => {
                let (pointer, count) = (old.ty(inst.result()), self.b.convert(args[0], Ty::SIZE));
                let bytes =
                    self.b.with_number(BinaryOp::Mul, count, self.b.types().size(pointer.pointee()) as i64);
                self.block_of(bytes, pointer)
            }
            Op::Accumulate => {
                let before = self.b.load(args[0]);
                let sum = self.b.add(before, args[1]);
                return self.b.store(args[0], sum);
            }
            // No scout can tell whether a slope is hidden here.
            Op::SIDE if old.as_int(inst.args[2]) == Some(BorderKind::Pole as i64) => args[1],
            // The outer request's scouts move these tests off their borders, if its own inputs lead to them.
            Op::SIDE => {
                self.b.when(args[1], |b| {
                    b.fail("a nested or immediate derivative is at a tie or a shortcut, where it cannot choose a side")
                });
                args[0]
            }
            Op::Border(BorderOp::Place) => self.b.int(Ty::SIZE, 0),
            Op::Mark => self.b.int(Ty::VOID.pointer(), 0),
            Op::Runtime { name, .. } if is_tracking(inst) => {
                let (request, ty) = (self.b.int(Ty::INT, self.execute.as_u32().into()), inst.results.first());
                let ty = ty.map_or(Ty::VOID, |&own| old.ty(own));
                let Some(result) = self.b.runtime(name, false, &[&[request], &args[..]].concat(), ty) else {
                    return;
                };
                result
            }
            // The outer reverse sweep needs these blocks, and the outer request has checks of its own.
            Op::Release | Op::Own(_) | Op::Disown | Op::Border(BorderOp::Insist | BorderOp::Keep) => return,
            Op::Runtime { takes_tape: true, .. } if inst.results.is_empty() => return,
            _ => return self.copy(inst),
        };
        self.set(inst.result(), result);
    }
}
