//! The facts about one instance, as a part of the key under which its derivative is shared.

use gradsmith_ir::*;

use super::Facts;
use super::tables::*;

impl Facts {
    /// Adds every fact about the instance and its instructions, but for those that serve the checks of overlaps.
    pub fn add_to_key(&self, key: &mut Key, id: FuncId, function: &Function) {
        let Facts {
            activity,
            functions: _,
            inputs,
            storage,
            rules,
            threads,
            overlaps: _,
            written: _,
            warnings: _,
        } = self;
        let ActivityTables {
            first_node: _,
            active: _,
            infinities: _,
            shadow_accesses,
            regrown,
            forbidden,
            mixed,
            mirrored,
            ruled,
            affirmed,
        } = activity;
        let InputTables { reaches_input } = inputs;
        let StorageTables { stable, steady_loops, on_tape, with_shadow, watched } = storage;
        let RuleTables { snapshots, tabled_arrays, workspaces, compared_globals } = rules;
        let ThreadTables { contended, of_own_cell, written_by_many, retraced, on_gpu: _ } = threads;
        let sets = [
            forbidden,
            mixed,
            mirrored,
            ruled,
            affirmed,
            stable,
            on_tape,
            with_shadow,
            watched,
            contended,
            of_own_cell,
            written_by_many,
            retraced,
        ];

        self.add_interface_to_key(key, id, function);
        key.add(function.values.all().map(|value| self.is_active(id, value)).collect::<Vec<_>>());
        key.add(function.values.all().map(|value| self.infinities(id, value)).collect::<Vec<_>>());
        function.body.walk(&mut |Inst { id, args, .. }| {
            key.add(sets.iter().fold(0_u32, |bits, set| bits << 1 | u32::from(set.contains(id))));
            key.add((
                shadow_accesses.get(id),
                steady_loops.get(id),
                snapshots.get(id),
                (tabled_arrays.get(id), workspaces.get(id)),
            ));
            (0..args.len()).for_each(|argument| key.add(reaches_input.get(&(*id, argument))));
            key.add_entities(regrown.get(id).copied());
            key.add_entities(compared_globals.get(id).cloned());
        });
    }

    /// Adds what a caller may ask about the instance.
    pub fn add_interface_to_key(&self, key: &mut Key, id: FuncId, function: &Function) {
        let FunctionTables { derived, with_reverse_sweep, primitives } = &self.functions;
        key.add(primitives.get(&id));
        key.add([derived, with_reverse_sweep, &self.threads.on_gpu].map(|set| set.contains(&id)));
        for values in [&function.body.params, &function.body.yields] {
            key.add(values.iter().map(|&value| self.is_active(id, value)).collect::<Vec<_>>());
        }
    }
}
