//! Finds the callees that a rule or an annotation stands in for, and that keep state. A Jacobian may not call such a
//! rule once for each of its arguments, nor may a scout call one at all.

use gradsmith_ir::*;

use gradsmith_analysis::{Access, Footprints, Root, Touch, TouchKind};

pub(super) fn find_keepers(footprints: &mut Footprints, root: FuncId) -> Vec<DeclId> {
    let module = footprints.summaries.module;
    let replaced = module.declarations.iter().filter_map(|(id, own)| match own.body {
        Err(Missing::Replaced(rule)) => Some((id, rule)),
        _ => None,
    });
    replaced.filter(|&(id, rule)| keeps_state(footprints, root, id, rule)).map(|(id, _)| id).collect()
}

fn keeps_state(footprints: &mut Footprints, root: FuncId, id: DeclId, rule: Rule) -> bool {
    let (module, declaration) = (footprints.summaries.module, &footprints.summaries.module.declarations[id]);
    let gives_back = declaration.returned().is_some()
        || declaration.all_parameters().iter().any(|own| own.ty.is_pointer() && !own.ty.points_to_const());
    // Whoever writes a rule says that the function is one of its arguments. An annotation says no such thing.
    let fears_unknown = rule == Rule::Constant && gives_back;
    let runs = if let Rule::Pushforward(rule) = rule { rule } else { id };
    let Some(body) = footprints.summaries.body(Op::CallOriginal(runs)) else {
        return matches!(declaration.effect, Effect::Reads | Effect::Draws)
            || (fears_unknown && declaration.effect == Effect::Unknown);
    };
    let own: Vec<Touch> = footprints.of(body).accesses.iter().cloned().collect();
    let parameters = module.declarations[runs].all_parameters();
    own.iter().filter(|change| change.kind != TouchKind::Read).any(|change| {
        let is_read_among = |accesses: &mut dyn Iterator<Item = &Touch>| {
            let reads =
                accesses.filter(|other| other.kind == TouchKind::Read && other.place.root != Root::AnyGlobal);
            reads.into_iter().any(|read| change.clashes(read, module))
        };
        // A rule's floating-point globals are its scratch.
        let matters = rule == Rule::Constant || change.scalars.without(Access::FLOATS) != Access::NONE;
        match change.place.root {
            Root::World => true,
            Root::AnyGlobal => fears_unknown,
            Root::Global(_) if matters => {
                is_read_among(&mut own.iter()) || is_read_among(&mut footprints.of(root).accesses.iter())
            }
            // What it writes through its other parameters is plain to the analysis.
            Root::Parameter(index) if matters => {
                parameters.get(index).is_some_and(|own| own.ty.points_to_const())
                    && (change.assumed_of.is_some() || is_read_among(&mut own.iter()))
            }
            _ => false,
        }
    })
}
