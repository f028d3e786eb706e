//! Whether an iteration reads only those parts of a block that it has written itself.

use std::collections::BTreeSet;

use gradsmith_analysis::{Definitions, Linear, Origins};
use gradsmith_ir::*;

/// How many places are told apart, in loops of constant length.
const MOST_PLACES: usize = 1024;

/// What has surely been written.
#[derive(Clone, Default)]
struct Written {
    is_whole: bool,
    /// Offsets in bytes, which may depend on the indices of the loops that are still running.
    places: BTreeSet<Linear>,
    /// What a finished loop has written: the offset but for its index, the factor of that, and its bounds.
    runs: BTreeSet<(Linear, i64, [Linear; 2])>,
}

struct Reader<'r, 'a> {
    origins: &'r Origins<'a>,
    block: Value,
    /// In bytes.
    size: Linear,
    /// The size of each access. Mixed ones are not followed.
    element: Option<i64>,
    loops: Vec<&'r Inst>,
}

pub(super) fn is_written_first(origins: &Origins, body: &Block, block: Value) -> bool {
    let definitions = &origins.definitions;
    let size = match origins.block(block) {
        Some(Inst { op: Op::Allocate(_), args, .. }) => Linear::of(definitions, args[0]),
        _ => Linear {
            constant: definitions.types.size(definitions.values().ty(block).pointee()) as i64,
            ..Linear::default()
        },
    };
    Reader { origins, block, size, element: None, loops: Vec::new() }.follow(body, &mut Written::default())
}

impl<'r> Reader<'r, '_> {
    fn follow(&mut self, block: &'r Block, written: &mut Written) -> bool {
        block.insts.iter().all(|inst| match inst.op {
            _ if written.is_whole => true,
            Op::Load if self.origins.of(inst.args[0]) == self.block => {
                self.offset(inst).is_some_and(|offset| self.is_written(offset, written, self.loops.len()))
            }
            Op::Store if self.origins.of(inst.args[0]) == self.block => {
                written.places.extend(self.offset(inst));
                self.check_whole(written);
                true
            }
            Op::For { .. } => {
                let mut within = written.clone();
                self.loops.push(inst);
                let is_covered = self.follow(&inst.blocks[0], &mut within);
                self.loops.pop();
                self.after_loop(inst, within, written);
                is_covered
            }
            _ => inst.blocks.iter().all(|nested| self.follow(nested, &mut written.clone())),
        })
    }

    /// From the start of the block.
    fn offset(&mut self, access: &Inst) -> Option<Linear> {
        let definitions = &self.origins.definitions;
        let size = definitions.types.size(definitions.values().ty(access.args[0]).pointee()) as i64;
        let (root, offset) = Linear::of_address(definitions, access.args[0]);
        (*self.element.get_or_insert(size) == size && self.starts_block(root)).then_some(offset)
    }

    /// It may be a choice between that and null.
    fn starts_block(&self, pointer: Value) -> bool {
        let definitions = &self.origins.definitions;
        let (root, offset) = definitions.root(pointer);
        let choices: Vec<Value> = match definitions.insts.get(&root) {
            _ if root == self.block || definitions.values().is_constant(root) => Vec::new(),
            Some(inst) if inst.op == Op::Select => inst.args[1..].to_vec(),
            Some(inst) if inst.op == Op::If => {
                let position =
                    inst.results.iter().position(|&result| result == root).expect("it defines that");
                inst.blocks.iter().map(|arm| arm.yields[position]).collect()
            }
            _ => return false,
        };
        offset == Some(0) && choices.into_iter().all(|choice| self.starts_block(choice))
    }

    fn bounds(&self, repeat: &Inst) -> [Linear; 2] {
        [0, 1].map(|bound| Linear::of(&self.origins.definitions, repeat.args[bound]))
    }

    fn indices(&self, repeat: &Inst) -> Option<std::ops::Range<i64>> {
        let [low, high] = [0, 1].map(|bound| self.origins.definitions.values().as_int(repeat.args[bound]));
        low.zip(high)
            .filter(|&(low, high)| low >= 0 && (low..=low.saturating_add(MOST_PLACES as i64)).contains(&high))
            .map(|(low, high)| low..high)
    }

    /// For all iterations of the loops up to this depth, or for the running ones.
    fn is_written(&self, mut offset: Linear, written: &Written, depth: usize) -> bool {
        if written.places.contains(&offset) {
            return true;
        }
        let Some(&repeat) = self.loops[..depth].last() else { return false };
        let Some(factor) = offset.terms.remove(&repeat.blocks[0].params[0]) else {
            return self.is_written(offset, written, depth - 1);
        };
        let at = |index: i64| Linear {
            constant: offset.constant.wrapping_add(factor.wrapping_mul(index)),
            ..offset.clone()
        };
        written.runs.contains(&(offset.clone(), factor, self.bounds(repeat)))
            || self
                .indices(repeat)
                .is_some_and(|mut all| all.all(|index| self.is_written(at(index), written, depth - 1)))
    }

    fn after_loop(&self, repeat: &Inst, within: Written, written: &mut Written) {
        let (index, mut inside) = (repeat.blocks[0].params[0], BTreeSet::new());
        repeat.blocks[0].for_each_definition(&mut |value| _ = inside.insert(value));
        for mut offset in within.places {
            let Some(factor) = offset.terms.remove(&index) else { continue };
            if offset.terms.keys().any(|term| inside.contains(term)) {
                continue;
            }
            for index in self
                .indices(repeat)
                .into_iter()
                .flatten()
                .take(MOST_PLACES.saturating_sub(written.places.len()))
            {
                written.places.insert(Linear {
                    constant: offset.constant.wrapping_add(factor.wrapping_mul(index)),
                    ..offset.clone()
                });
            }
            let [low, high] = self.bounds(repeat);
            let starts_block = offset == Linear::default() && low == Linear::default();
            written.is_whole |=
                starts_block && Some(factor) == self.element && high.clone().times(factor) == self.size;
            written.runs.insert((offset, factor, [low, high]));
        }
        self.check_whole(written);
    }

    fn check_whole(&self, written: &mut Written) {
        let Some(element) = self.element.filter(|_| self.size.terms.is_empty()) else { return };
        let has = |constant| written.places.contains(&Linear { constant, ..Linear::default() });
        written.is_whole |= (0..self.size.constant).step_by(element as usize).all(has);
    }
}
