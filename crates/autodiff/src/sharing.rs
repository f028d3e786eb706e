//! The key under which requests share the derivative of a callee: all that the transforms read of their context.

use gradsmith_ir::*;

use crate::context::{Context, Generated, OverlapCheck};

/// None for what depends on the request as a whole, or on the bodies of other functions.
pub(crate) fn key(context: Context<'_>, id: FuncId) -> Option<Key<'_>> {
    let Context { module, request, instances, facts, generated, overlap_check } = context;
    let function = &instances.functions[id];
    let is_special =
        |inst: &Inst| inst.op.has_checkpoints() || facts.overlaps.in_place.contains_key(&inst.id);
    if module.memo.is_none()
        || id == instances.root
        || overlap_check != OverlapCheck::None
        || function.body.any(is_special)
    {
        return None;
    }
    let mut key = Key::new(module, "derive", &[function]);
    add_request(&mut key, request);
    facts.add_to_key(&mut key, id, function);
    key.add_entities([id]);
    let named = key.take_callees();
    for own in named {
        let (instance, Generated { runs, pullback, is_recursive }) =
            (&instances.functions[own], generated[own]);
        facts.add_interface_to_key(&mut key, own, instance);
        key.add((instance.kind, is_recursive));
        key.add_entities([(instance.origin, (runs, pullback))]);
    }
    Some(key)
}

/// Which function and which parameters are asked for reaches a callee only through the facts.
fn add_request(key: &mut Key, request: &Request) {
    let Recipe {
        spec,
        venue,
        keyed,
        hooks,
        is_checked,
        stage,
        is_nested,
        containers: _,
        nested: _,
        is_immediate: _,
        inputs: _,
        outputs: _,
        given: _,
        given_slopes: _,
        names_integer: _,
    } = &request.recipe;
    let Hooks { rounded, touch, finish } = hooks.clone();
    key.add((request.mode, spec, venue, keyed, is_checked, stage, is_nested));
    key.add_entities([((rounded, touch), finish)]);
}
