//! Gathers the functions that one request reaches, from however many sources.
//!
//! They are numbered in the order of first use, so the result depends on nothing else that the trees hold.

mod annotations;
mod finder;
mod indirect;
mod stand_ins;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gradsmith_ir::{CallSyntax, DeclId, REQUESTER, SourceId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::tree::{self, FunctionIndex, Mention, Tree, TypeIndex};
use finder::reference;
pub use finder::{Finder, Found, Reference};
pub(crate) use indirect::{Dispatch, TableEntry, Target};

/// A request, and one of the functions that it may be about.
#[derive(Clone, Copy, Debug)]
pub struct RequestId {
    pub(crate) index: usize,
    target: Option<usize>,
}

impl Tree {
    pub fn requests(&self) -> Vec<RequestId> {
        let each = |(index, request): (usize, &tree::Request)| -> Vec<RequestId> {
            let none = request.targets.is_empty().then_some(None);
            (0..request.targets.len())
                .map(Some)
                .chain(none)
                .map(|target| RequestId { index, target })
                .collect()
        };
        self.requests.iter().enumerate().flat_map(each).collect()
    }
}

pub(crate) type FunctionRef = (SourceId, FunctionIndex);

pub(crate) struct Entity {
    pub declared: FunctionRef,
    pub defined: FunctionRef,
    pub rivals: Vec<String>,
    pub is_pinned: bool,
    /// What it calls depends on the program, so its derivative cannot go in a unit that programs share.
    pub stays_with_requester: bool,
    pub callers: Vec<usize>,
}

pub struct Linked {
    /// The caller's key for each source.
    pub keys: Vec<usize>,
    pub(crate) trees: Vec<Arc<Tree>>,
    pub(crate) request: RequestId,
    /// One for each `DeclId`; the first is the requested function.
    pub(crate) entities: Vec<Entity>,
    ids: FxHashMap<FunctionRef, usize>,
    /// For each source and signature, what a call through a pointer may reach.
    targets: FxHashMap<(SourceId, TypeIndex), Vec<Target>>,
    /// Where there is no such target: what a `std::function` may hold, by its source and its place in that one's list.
    pub(crate) stored: FxHashMap<(SourceId, TypeIndex), Vec<(SourceId, usize)>>,
    pub(crate) table_entries: Vec<TableEntry>,
    pub(crate) dispatches: BTreeMap<DeclId, Vec<Dispatch>>,
    /// The decompositions whose factors the request reads.
    exposed: BTreeSet<Option<String>>,
    /// For each routine of BLAS and LAPACK that has no definition. Their tree comes last, and has no key.
    pub(crate) stand_ins: FxHashMap<DeclId, DeclId>,
}

/// `key` is the caller's for the requesting source.
pub fn link(key: usize, tree: Arc<Tree>, request: RequestId, finder: &mut dyn Finder) -> Linked {
    let mut exposed = BTreeSet::new();
    loop {
        let mut linked = gather(key, Arc::clone(&tree), request, exposed.clone(), finder);
        exposed.extend(linked.broken_seals());
        if exposed == linked.exposed {
            linked.add_library_stand_ins();
            linked.keep_callers_with_requester();
            return linked;
        }
    }
}

fn gather(
    key: usize,
    tree: Arc<Tree>,
    request: RequestId,
    exposed: BTreeSet<Option<String>>,
    finder: &mut dyn Finder,
) -> Linked {
    let mut linked = Linked {
        keys: vec![key],
        trees: vec![tree],
        request,
        entities: Vec::new(),
        ids: FxHashMap::default(),
        targets: FxHashMap::default(),
        stored: FxHashMap::default(),
        table_entries: Vec::new(),
        dispatches: BTreeMap::new(),
        exposed,
        stand_ins: FxHashMap::default(),
    };
    let mut uses = Uses::default();
    let tree = Arc::clone(&linked.trees[REQUESTER]);
    if let Some(target) = request.target.map(|target| &tree.requests[request.index].targets[target]) {
        linked.add((REQUESTER, target.function), None);
        linked.follow(None, REQUESTER, &target.mentions, &mut uses);
    }
    let mut visited = 0;
    while visited < linked.entities.len() {
        while visited < linked.entities.len() {
            linked.resolve(visited, finder);
            let Entity { declared, defined, .. } = linked.entities[visited];
            for (source, index) in [declared, defined] {
                let tree = Arc::clone(&linked.trees[source]);
                linked.follow(Some(visited), source, &tree.functions[index].mentions, &mut uses);
            }
            visited += 1;
        }
        for &(caller, method) in &uses.virtual_calls {
            linked.add_overrides(caller, method, &uses.vtables, finder);
        }
        if !uses.indirect_calls.is_empty() {
            std::mem::take(&mut uses.tables).into_iter().for_each(|table| linked.read_table(table, finder));
        }
        for &(caller, source, signature) in &uses.indirect_calls {
            for method in linked.add_targets(caller, source, signature, &uses.addresses, finder) {
                linked.add_overrides(Some(caller), method, &uses.vtables, finder);
            }
        }
    }
    linked
}

/// What the functions gathered so far do that makes others reachable.
#[derive(Default)]
struct Uses {
    addresses: Vec<FunctionRef>,
    indirect_calls: BTreeSet<(usize, SourceId, TypeIndex)>,
    virtual_calls: Vec<(Option<usize>, FunctionRef)>,
    vtables: FxHashSet<(SourceId, usize)>,
    /// The tables of functions that have yet to be read, as globals.
    tables: Vec<(SourceId, usize)>,
}

impl Linked {
    pub(crate) fn target(&self) -> Option<&tree::Target> {
        Some(&self.trees[REQUESTER].requests[self.request.index].targets[self.request.target?])
    }

    fn follow(&mut self, user: Option<usize>, source: SourceId, mentions: &[Mention], uses: &mut Uses) {
        for &mention in mentions {
            match mention {
                Mention::Function(callee) => _ = self.add((source, callee), user),
                Mention::Address(target) => uses.addresses.push((source, target)),
                Mention::IndirectCall(signature) => {
                    uses.indirect_calls.extend(user.map(|user| (user, source, signature)))
                }
                Mention::VirtualCall(method) => uses.virtual_calls.push((user, (source, method))),
                Mention::Global(index) => {
                    let is_new = uses.vtables.insert((source, index));
                    let is_table = self.trees[source].globals[index].is_function_table;
                    uses.tables.extend((is_new && is_table).then_some((source, index)));
                }
                Mention::Type(_) | Mention::WholeRule(_) => {}
            }
        }
    }

    fn source_for(&mut self, key: usize, tree: Arc<Tree>) -> SourceId {
        self.keys.iter().position(|&known| known == key).unwrap_or_else(|| {
            self.keys.push(key);
            self.trees.push(tree);
            self.keys.len() - 1
        })
    }

    pub(crate) fn function(&self, (source, index): FunctionRef) -> &tree::Function {
        &self.trees[source].functions[index]
    }

    pub(crate) fn entity(&self, id: DeclId) -> &Entity {
        &self.entities[id.as_u32() as usize]
    }

    pub(crate) fn id(&self, function: FunctionRef) -> DeclId {
        DeclId::from_u32(self.ids[&function] as u32)
    }

    pub(crate) fn targets(&self, source: SourceId, signature: TypeIndex) -> &[Target] {
        &self.targets[&(source, signature)]
    }

    /// The caller's key of the source that defines a function.
    pub fn defining_key(&self, id: DeclId) -> usize {
        let source = self.entities.get(id.as_u32() as usize).map_or(REQUESTER, |entity| entity.defined.0);
        self.keys[self.with_unit(source)]
    }

    fn add(&mut self, function: FunctionRef, caller: Option<usize>) -> usize {
        let id = *self.ids.entry(function).or_insert(self.entities.len());
        if id == self.entities.len() {
            let function = self.sealed(function).unwrap_or(function);
            self.entities.push(Entity {
                declared: function,
                defined: function,
                rivals: Vec::new(),
                is_pinned: false,
                stays_with_requester: false,
                callers: Vec::new(),
            });
        }
        self.entities[id].callers.extend(caller);
        id
    }

    fn resolve(&mut self, id: usize, finder: &mut dyn Finder) {
        let declared = self.entities[id].declared;
        let function = self.function(declared);
        let Some(symbol) = function.symbol.as_deref().filter(|_| function.body.is_none() || function.is_weak)
        else {
            return;
        };
        let has_no_name = function.syntax == CallSyntax::Unreachable;
        let is_promising = id == 0
            || function.is_weak
            || ((function.is_numeric || has_no_name) && function.standard_name.is_none());
        let found = finder.definition(&reference(function, symbol, is_promising));
        match found {
            Found::Nothing => {}
            Found::Several(rivals) => self.entities[id].rivals = rivals,
            Found::Definition { key, tree, function, has_rivals } => {
                let source = self.source_for(key, tree);
                self.entities[id].defined = (source, function);
                self.entities[id].is_pinned = has_rivals;
            }
        }
    }

    fn keep_callers_with_requester(&mut self) {
        let depends_on_program = |entity: &&Entity| {
            entity.stays_with_requester || entity.is_pinned || entity.defined.0 == REQUESTER
        };
        let mut pending: Vec<usize> = self
            .entities
            .iter()
            .filter(depends_on_program)
            .flat_map(|entity| entity.callers.clone())
            .collect();
        while let Some(id) = pending.pop() {
            if !std::mem::replace(&mut self.entities[id].stays_with_requester, true) {
                pending.extend(&self.entities[id].callers);
            }
        }
    }
}
