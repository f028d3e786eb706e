//! Writes out the short loops that index memory, so that small arrays become scalars and a matrix's zeros show.

use gradsmith_ir::*;

/// The sizes are in instructions: of one loop when it is written out, and of the function before that.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    iterations: i64,
    loop_size: usize,
    function_size: usize,
    /// A loop must be within another, and have none itself.
    is_innermost: bool,
}

pub(crate) const FOR_MATRICES: Limits =
    Limits { iterations: 32, loop_size: 2000, function_size: 8000, is_innermost: false };
/// There it spares the buffers of an inner loop, and the branches on its index.
pub(crate) const FOR_GRADIENTS: Limits =
    Limits { iterations: 8, loop_size: 400, function_size: 900, is_innermost: true };

/// None if it has no such loop. Those around them may be short once these are folded.
pub(crate) fn unroll_short_loops(module: &Module, function: &Function, limits: Limits) -> Option<Function> {
    let mut room = limits.function_size.checked_sub(function.body.size())?;
    let mut chosen = Vec::new();
    choose(&function.body, &function.values, (limits, false), &mut room, &mut chosen);
    (!chosen.is_empty())
        .then(|| Unroller { b: Builder::new(module), map: ValueMap::new(function), chosen }.run())
}

/// Inner loops come first.
fn choose(
    block: &Block,
    values: &Values,
    (limits, is_in_loop): (Limits, bool),
    room: &mut usize,
    chosen: &mut Vec<InstId>,
) {
    for inst in &block.insts {
        let before = chosen.len();
        inst.blocks.iter().for_each(|nested| {
            choose(nested, values, (limits, is_in_loop || inst.op.is_loop()), room, chosen)
        });
        let is_innermost =
            || is_in_loop && !inst.blocks[0].any(|inner| inner.op.is_loop() || inner.op.is_call());
        if let Some(size) = unrolled_size(inst, values, limits).filter(|&size| {
            chosen.len() == before && size <= *room && (!limits.is_innermost || is_innermost())
        }) {
            *room -= size;
            chosen.push(inst.id);
        }
    }
}

fn unrolled_size(inst: &Inst, values: &Values, limits: Limits) -> Option<usize> {
    let Op::For { .. } = inst.op else { return None };
    let (body, mut uses_index) = (&inst.blocks[0], false);
    let (low, high) = (values.as_int(inst.args[0])?, values.as_int(inst.args[1])?);
    let iterations =
        high.checked_sub(low).filter(|count| low >= 0 && (0..=limits.iterations).contains(count))?;
    body.for_each_use(&mut |value| uses_index |= value == body.params[0]);
    let moves_numbers = body.any(|inner| {
        matches!(inner.op, Op::Load | Op::Store) && values.ty(inner.args[0]).pointee().is_float()
    });
    Some(body.size() * iterations as usize)
        .filter(|&size| uses_index && moves_numbers && size <= limits.loop_size)
}

struct Unroller<'a> {
    b: Builder<'a>,
    map: ValueMap<'a>,
    chosen: Vec<InstId>,
}

impl<'a> Rewrite<'a> for Unroller<'a> {
    fn parts(&mut self) -> (&mut Builder<'a>, &mut ValueMap<'a>) {
        (&mut self.b, &mut self.map)
    }

    fn inst(&mut self, inst: &'a Inst) {
        let (Op::For { descending, .. }, true) = (inst.op, self.chosen.contains(&inst.id)) else {
            return self.copy(inst);
        };
        let (body, old) = (&inst.blocks[0], &self.map.old.values);
        let [low, high] = [0, 1].map(|bound| old.as_int(inst.args[bound]).expect("it is a constant"));
        let mut state = self.get_all(inst.initial());
        for step in 0..high - low {
            let index =
                self.b.int(old.ty(body.params[0]), if descending { high - 1 - step } else { low + step });
            self.set_all(&body.params, &[&[index], &state[..]].concat());
            state = self.splice(body);
        }
        self.set_all(&inst.results, &state);
    }
}
