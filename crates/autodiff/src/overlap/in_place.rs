//! A call with a pullback whose output may overlap another argument. If it does, what the pullback needs is saved,
//! and the program stops where the pullback cannot be right.

use gradsmith_ir::*;

use super::inspector::{Gaps, Inspector, Known, Sink, Touch, rule_arguments};
use super::survey::Survey;
use crate::context::Context;
use crate::duals::Duals;

fn inspect<'a>(
    context: Context<'a>,
    b: &mut Builder<'a>,
    sink: &mut dyn Sink,
    run: impl FnOnce(&mut Inspector),
) -> Gaps {
    let mut inspector = Inspector::new(context, b, sink);
    run(&mut inspector);
    inspector.finish()
}

/// `argument` tells the writer from others.
fn note_writer(b: &mut Builder, touch: Touch, argument: Value) {
    let address = b.convert(touch.address, Ty::SIZE);
    b.runtime("overlap::note_writer", false, &[address, touch.bytes, argument], Ty::VOID);
}

fn stop_if_written(b: &mut Builder, touch: Touch, argument: Value, reason: &str) {
    let address = b.convert(touch.address, Ty::SIZE);
    let is_written =
        b.runtime("overlap::has_other_writer", false, &[address, touch.bytes, argument], Ty::BOOL);
    b.when(is_written.expect("it gives a truth"), |b| b.fail(reason));
}

fn clear_writers(b: &mut Builder) {
    b.runtime("overlap::clear_writers", false, &[], Ty::VOID);
}

/// Comes before the call. Gives the list of what was saved, for `overlap::exchange`. `temporaries` has the
/// shadows that the rule gets in place of the arguments' own.
pub(crate) fn check_in_place(
    duals: &mut Duals,
    inst: &Inst,
    callee: DeclId,
    pullback: DeclId,
    temporaries: &[Option<Value>],
) -> Option<Value> {
    let context @ Context { module, facts, .. } = duals.context;
    let in_place = facts.overlaps.in_place.get(&inst.id)?;
    let (name, zero) = (&module.declarations[callee].qualified_name, duals.b.int(Ty::SIZE, 0));
    let (mut args, mut needed, mut adjoints) = (Vec::new(), Vec::new(), Vec::new());
    for (index, &arg) in inst.args.iter().enumerate() {
        let (value, number) = (duals.get(arg), duals.b.int(Ty::SIZE, index as i64 + 1));
        let known = Known::of(&duals.b, value, number, [zero; 2]);
        args.push(known);
        needed.push(known.ignored_if(facts.snapshot(inst, index).is_some()));
        adjoints.push(if let Some(shadow) = temporaries[index] {
            Known::of(&duals.b, shadow, number, [zero; 2])
        } else if duals.ty(arg).is_pointer() && duals.is_active(arg) {
            let shadow = duals.dual(arg);
            let has_one = duals.b.compare(Comparison::Ne, shadow, value);
            let number = duals.b.select(has_one, number, zero);
            Known::of(&duals.b, shadow, number, [zero; 2])
        } else {
            known.ignored_if(true)
        });
    }
    let ignored: Vec<Known> = args.iter().map(|arg| arg.ignored_if(true)).collect();
    let reading = rule_arguments(module, callee, pullback, &needed, &ignored);
    let adding = rule_arguments(module, callee, pullback, &ignored, &adjoints);

    let (b, mut gaps) = (&mut duals.b, [Gaps::default(); 2]);
    let overlaps = Survey::take(b, |b, survey| {
        gaps[0] = inspect(context, b, survey, |inspector| inspector.call(callee, &args));
        gaps[1] = inspect(context, b, survey, |inspector| inspector.declared(pullback, &reading));
    });
    let can_save =
        gaps.iter().all(|own| !own.misses && !own.is_opaque) && gaps.iter().any(|own| !own.overstates);
    let reason =
        |fault: &str| format!("`{name}` is given arrays that overlap, and {fault}; pass separate arrays");
    let (list, null) = (b.local(Ty::VOID.pointer(), Some("saved".into())), b.int(Ty::VOID.pointer(), 0));
    b.store(list, null);
    b.open();

    let cascades =
        reason("may read through one what it has written through another, which its pullback cannot follow");
    clear_writers(b);
    let has_body = facts.overlaps.of_rules.contains_key(&callee);
    let without_body = |inspector: &mut Inspector, is_write| match has_body {
        true => inspector.by_lengths(callee, &args, is_write),
        false => inspector.by_rule(callee, &args, is_write),
    };
    // With no order of accesses to go by, only arrays that start together are taken to be updated in place.
    for is_write in [true, false] {
        let mut sink = |b: &mut Builder, touch: Touch| {
            let start = b.convert(touch.root.base, Ty::SIZE);
            if is_write { note_writer(b, touch, start) } else { stop_if_written(b, touch, start, &cascades) }
        };
        inspect(context, b, &mut sink, |inspector| without_body(inspector, is_write));
    }
    clear_writers(b);
    if has_body {
        let mut sink = |b: &mut Builder, touch: Touch| match touch.is_write {
            true => note_writer(b, touch, touch.root.name),
            false => stop_if_written(b, touch, touch.root.name, &cascades),
        };
        inspect(context, b, &mut sink, |inspector| inspector.declared(callee, &args));
    }
    let mut sink = |b: &mut Builder, touch: Touch| note_writer(b, touch, touch.root.name);
    inspect(context, b, &mut sink, |inspector| without_body(inspector, true));

    let is_lost = reason("overwrites values that its pullback needs");
    let mut sink = |b: &mut Builder, touch: Touch| {
        if !can_save {
            return stop_if_written(b, touch, touch.root.name, &is_lost);
        }
        let args = [b.load(list), b.convert(touch.address, Ty::SIZE), touch.bytes, touch.root.name];
        let longer = b.runtime("overlap::save", true, &args, Ty::VOID.pointer());
        b.store(list, longer.expect("it gives the list"));
    };
    inspect(context, b, &mut sink, |inspector| inspector.declared(pullback, &reading));

    // A second pass finds every adjoint that is shared, in whatever order the pullback comes to it.
    let mixes =
        reason("its pullback does not take and clear an output's adjoint before it adds to an input's");
    clear_writers(b);
    let mut sink = |b: &mut Builder, touch: Touch| {
        let mut output = zero;
        for (index, _) in (1..).zip(&in_place.is_written).filter(|(_, is_written)| **is_written) {
            let number = b.int(Ty::SIZE, index);
            let is_it = b.compare(Comparison::Eq, touch.root.name, number);
            output = b.select(is_it, number, output);
        }
        stop_if_written(b, touch, output, &mixes);
        let input = b.sub(touch.root.name, output);
        touch.is_write.then(|| note_writer(b, touch, input));
    };
    let is_opaque =
        inspect(context, b, &mut sink, |inspector| inspector.declared(pullback, &adding)).is_opaque;
    if in_place.leaves_seed || is_opaque {
        inspect(context, b, &mut sink, |inspector| inspector.declared(pullback, &adding));
    }
    let checks = b.close(Vec::new(), Vec::new());
    b.branch(overlaps, checks, Block::default());
    can_save.then(|| b.load(list))
}
