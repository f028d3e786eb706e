//! The functions that a virtual call, or a call through a pointer, may reach.

use std::sync::Arc;

use gradsmith_ir::{CallSyntax, DeclId, GlobalAccess, REQUESTER, SourceId};
use rustc_hash::FxHashSet;

use super::finder::{Finder, Found, Reference, plain_name, reference};
use super::{FunctionRef, Linked};
use crate::tree::{self, Tree, Type, TypeIndex};

/// One class that a virtual call may be made on.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch {
    pub source: SourceId,
    pub vtable: usize,
    pub shift: i64,
    pub callee: DeclId,
}

/// A function that a pointer may lead to.
#[derive(Clone)]
pub(crate) struct Target {
    pub callee: DeclId,
    /// Generated code can write its address, or one that stands for it.
    pub has_address: bool,
    /// Where tables hold it.
    pub entries: Vec<TableEntry>,
}

#[derive(Clone)]
pub(crate) struct TableEntry {
    pub function: FunctionRef,
    pub access: GlobalAccess,
    pub member: Option<String>,
}

/// What a function type is known by in every source.
fn signature_key(tree: &Tree, signature: TypeIndex) -> Option<&String> {
    match &tree.types[signature] {
        Type::Function { key, .. } => key.as_ref(),
        _ => None,
    }
}

impl Linked {
    pub(super) fn read_table(&mut self, (source, index): (SourceId, usize), finder: &mut dyn Finder) {
        let user = Arc::clone(&self.trees[source]);
        let tree::Global { name, symbol: Some(symbol), .. } = &user.globals[index] else { return };
        // The requester's own functions are all listed.
        if self.trees[REQUESTER].definition(symbol).is_some() {
            return;
        }
        // The scan lists no variables, so it is looked for as thoroughly as what overrides a weak function.
        let wanted = Reference { symbol, name, scope: None, is_promising: true, is_weak: true };
        let Found::Definition { key, tree, .. } = finder.definition(&wanted) else { return };
        let owner = self.source_for(key, Arc::clone(&tree));
        for entry in tree.definition(symbol).into_iter().flat_map(|table| &table.entries) {
            let access = GlobalAccess::TableEntry { symbol: symbol.clone(), offsets: entry.offsets.clone() };
            if self.table_entries.iter().all(|known| known.access != access) {
                let (function, member) = ((owner, entry.function), entry.member.clone());
                self.table_entries.push(TableEntry { function, access, member });
            }
        }
    }

    pub(super) fn add_overrides(
        &mut self,
        caller: Option<usize>,
        method: FunctionRef,
        made: &FxHashSet<(SourceId, usize)>,
        finder: &mut dyn Finder,
    ) {
        let (own_source, own_tree) = (method.0, Arc::clone(&self.trees[method.0]));
        let function = &own_tree.functions[method.1];
        let key = function.virtual_key.as_deref().expect("it is virtual");
        let mut sources = vec![own_source];
        if function.symbol.is_some() {
            for (other, tree) in finder.overriders(
                &reference(function, key, function.is_numeric && function.standard_name.is_none()),
                &self.keys,
            ) {
                sources.extend(
                    tree.overrides.iter().any(|own| own.method == key).then(|| self.source_for(other, tree)),
                );
            }
        }
        let (mut dispatches, mut seen) = (Vec::new(), FxHashSet::default());
        for source in sources {
            let tree = Arc::clone(&self.trees[source]);
            let counts = |own: &&tree::Override| {
                own.method == key && (!own.only_if_made || made.contains(&(source, own.vtable)))
            };
            for own in tree.overrides.iter().filter(counts) {
                let GlobalAccess::Vtable { symbol, slot, is_internal, .. } = &tree.globals[own.vtable].access
                else {
                    continue;
                };
                if seen.insert((symbol.clone(), *slot, is_internal.then_some(source))) {
                    let callee = DeclId::from_u32(self.add((source, own.function), caller) as u32);
                    dispatches.push(Dispatch { source, vtable: own.vtable, shift: own.shift, callee });
                }
            }
        }
        if let Some(caller) = caller {
            self.entities[caller].stays_with_requester |=
                dispatches.iter().any(|dispatch| dispatch.source != own_source);
        }
        self.dispatches.insert(self.id(method), dispatches);
    }

    /// Whether another source stores a lambda that the running program could not tell from this one.
    fn has_namesake(&self, (source, place): (SourceId, usize), finder: &mut dyn Finder) -> bool {
        let (tree, own) = (&self.trees[source], &self.trees[source].stored_callables[place]);
        let Some(owner) = &own.private_owner else { return false };
        let wanted = Reference {
            symbol: owner,
            name: plain_name(owner),
            scope: None,
            is_promising: true,
            is_weak: false,
        };
        let key = signature_key(tree, tree.functions[own.invoker].signature);
        let mut others = finder
            .overriders(&wanted, &self.keys)
            .into_iter()
            .filter(|(other, _)| *other != self.keys[source]);
        others.any(|(_, other)| {
            let mut rivals =
                other.stored_callables.iter().filter(|rival| rival.private_owner == own.private_owner);
            rivals.any(|rival| signature_key(&other, other.functions[rival.invoker].signature) == key)
        })
    }

    /// Returns the virtual functions among them.
    pub(super) fn add_targets(
        &mut self,
        caller: usize,
        source: SourceId,
        signature: TypeIndex,
        addresses: &[FunctionRef],
        finder: &mut dyn Finder,
    ) -> Vec<FunctionRef> {
        let key = |source: SourceId, signature: TypeIndex| {
            signature_key(&self.trees[source], signature).ok_or((source, signature))
        };
        let listed = self.trees.iter().enumerate().flat_map(|(other, tree)| {
            let usable = tree.address_taken.iter().filter(move |taken| taken.is_shared || other == source);
            usable.map(move |taken| (other, taken.function))
        });
        let mut seen = FxHashSet::default();
        // A pointer to a function with no name is recognised only if generated code made it, or a table has it.
        let has_address = |target: &FunctionRef| {
            let function = self.function(*target);
            let has_name = match function.this {
                Some(_) => function.member_pointer.is_some(),
                None => function.syntax != CallSyntax::Unreachable,
            };
            has_name || function.has_no_address_of_its_own || addresses.contains(target)
        };
        let found: Vec<(FunctionRef, bool)> = listed
            .filter(has_address)
            .chain(addresses.iter().copied())
            .chain(self.table_entries.iter().map(|entry| entry.function))
            .filter(|&target| key(target.0, self.function(target).signature) == key(source, signature))
            .filter(|&target| seen.insert(self.function(target).symbol.as_ref().ok_or(target)))
            .map(|target| (target, has_address(&target)))
            .collect();
        let callables = self.trees.iter().enumerate().flat_map(|(other, tree)| {
            tree.stored_callables
                .iter()
                .enumerate()
                .map(move |(place, own)| ((other, place), (other, own.invoker)))
        });
        let (stored, invokers): (Vec<_>, Vec<FunctionRef>) = callables
            .filter(|&(_, own)| {
                found.is_empty() && key(own.0, self.function(own).signature) == key(source, signature)
            })
            .filter(|&(place, _)| !self.has_namesake(place, finder))
            .unzip();
        self.entities[caller].stays_with_requester |= !stored.is_empty();
        invokers.into_iter().for_each(|invoker| _ = self.add(invoker, Some(caller)));
        self.stored.insert((source, signature), stored);
        self.entities[caller].stays_with_requester |= found.iter().any(|&((other, _), _)| other != source);
        let all = found.iter().map(|&(target, _)| target);
        let methods = all.filter(|&target| self.function(target).virtual_key.is_some()).collect();
        let target = |(function, has_address)| Target {
            callee: DeclId::from_u32(self.add(function, Some(caller)) as u32),
            has_address,
            entries: self.table_entries.iter().filter(|entry| entry.function == function).cloned().collect(),
        };
        let targets = found.into_iter().map(target).collect();
        self.targets.insert((source, signature), targets);
        methods
    }
}
