//! Gathers the functions that one request reaches, from however many sources.
//!
//! They are numbered in the order of first use, so the result depends on nothing else that the trees hold.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use gradsmith_ir::{CallSyntax, DeclId, GlobalAccess, Location, REQUESTER, SourceId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::tree::{self, FunctionIndex, Mention, PositionIndex, Tree, Type, TypeIndex};

/// A request, and one of the functions that it may be about.
#[derive(Clone, Copy, Debug)]
pub struct RequestId {
    pub(crate) index: usize,
    target: Option<usize>,
}

impl Tree {
    pub(crate) fn location(&self, at: PositionIndex) -> Location {
        let (file, line, column) = self.positions[at];
        Location { file: self.files[file].path.clone(), line, column }
    }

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

/// A use of a function that its own source does not define, or defines weakly.
pub struct Reference<'a> {
    pub symbol: &'a str,
    /// A class's name for its constructors and destructor, and `operator` for any operator.
    pub name: &'a str,
    /// The innermost class or namespace.
    pub scope: Option<&'a str>,
    /// A derivative probably passes through it.
    pub is_promising: bool,
    pub is_weak: bool,
}

pub trait Finder {
    fn definition(&mut self, reference: &Reference) -> Found;
    /// Of `linked` and any others, the sources that may override the function, with their overrides exported.
    fn overriders(&mut self, reference: &Reference, linked: &[usize]) -> Vec<(usize, Arc<Tree>)>;
}

/// One class that a virtual call may be made on.
#[derive(Clone, Copy)]
pub(crate) struct Dispatch {
    pub source: SourceId,
    pub vtable: usize,
    pub shift: i64,
    pub callee: DeclId,
}

pub enum Found {
    Nothing,
    Definition {
        key: usize,
        tree: Arc<Tree>,
        function: FunctionIndex,
        has_rivals: bool,
    },
    /// The names of the sources that define it.
    Several(Vec<String>),
}

pub(crate) type FunctionRef = (SourceId, FunctionIndex);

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
    pub(crate) table_entries: Vec<TableEntry>,
    pub(crate) dispatches: BTreeMap<DeclId, Vec<Dispatch>>,
}

/// `key` is the caller's for the requesting source.
pub fn link(key: usize, tree: Arc<Tree>, request: RequestId, finder: &mut dyn Finder) -> Linked {
    let mut linked = Linked {
        keys: vec![key],
        trees: vec![tree],
        request,
        entities: Vec::new(),
        ids: FxHashMap::default(),
        targets: FxHashMap::default(),
        table_entries: Vec::new(),
        dispatches: BTreeMap::new(),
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
            linked.add_targets(caller, source, signature, &uses.addresses);
        }
    }
    linked.keep_callers_with_requester();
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

    fn read_table(&mut self, (source, index): (SourceId, usize), finder: &mut dyn Finder) {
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

    fn add_overrides(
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
            for (other, tree) in finder
                .overriders(&reference(function, key, function.is_numeric && !function.system), &self.keys)
            {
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
                let GlobalAccess::Vtable { symbol, slot, is_internal } = &tree.globals[own.vtable].access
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
        self.keys[self.entities.get(id.as_u32() as usize).map_or(REQUESTER, |entity| entity.defined.0)]
    }

    fn add(&mut self, function: FunctionRef, caller: Option<usize>) -> usize {
        let id = *self.ids.entry(function).or_insert(self.entities.len());
        if id == self.entities.len() {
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
        let is_promising =
            id == 0 || function.is_weak || ((function.is_numeric || has_no_name) && !function.system);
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

    fn add_targets(
        &mut self,
        caller: usize,
        source: SourceId,
        signature: TypeIndex,
        addresses: &[FunctionRef],
    ) {
        let key = |source: SourceId, signature: TypeIndex| match &self.trees[source].types[signature] {
            Type::Function { key: Some(key), .. } => Ok(key),
            _ => Err((source, signature)),
        };
        let listed = self.trees.iter().enumerate().flat_map(|(other, tree)| {
            let usable = tree.address_taken.iter().filter(move |taken| taken.is_shared || other == source);
            usable.map(move |taken| (other, taken.function))
        });
        let mut seen = FxHashSet::default();
        // A pointer to a function with no name is recognised only if generated code made it, or a table has it.
        let has_address = |target: &FunctionRef| {
            let function = self.function(*target);
            function.syntax != CallSyntax::Unreachable
                || function.has_no_address_of_its_own
                || addresses.contains(target)
        };
        let found: Vec<(FunctionRef, bool)> = listed
            .filter(has_address)
            .chain(addresses.iter().copied())
            .chain(self.table_entries.iter().map(|entry| entry.function))
            .filter(|&target| key(target.0, self.function(target).signature) == key(source, signature))
            .filter(|&target| seen.insert(self.function(target).symbol.as_ref().ok_or(target)))
            .map(|target| (target, has_address(&target)))
            .collect();
        self.entities[caller].stays_with_requester |= found.iter().any(|&((other, _), _)| other != source);
        let target = |(function, has_address)| Target {
            callee: DeclId::from_u32(self.add(function, Some(caller)) as u32),
            has_address,
            entries: self.table_entries.iter().filter(|entry| entry.function == function).cloned().collect(),
        };
        let targets = found.into_iter().map(target).collect();
        self.targets.insert((source, signature), targets);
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

fn reference<'a>(function: &'a tree::Function, symbol: &'a str, is_promising: bool) -> Reference<'a> {
    let scopes = function.qualified_name.strip_suffix(&function.name).unwrap_or_default();
    Reference {
        symbol,
        name: plain_name(&function.name),
        scope: innermost_scope(scopes),
        is_promising,
        is_weak: function.is_weak,
    }
}

fn plain_name(name: &str) -> &str {
    let is_word = |character: char| character.is_alphanumeric() || matches!(character, '_' | '$');
    name.trim_start_matches('~').split(|character| !is_word(character)).next().unwrap_or_default()
}

/// `Grid` in `ns::Grid<a::b>::`.
fn innermost_scope(scopes: &str) -> Option<&str> {
    let mut scopes = scopes.strip_suffix("::")?;
    let mut depth = 0;
    while scopes.ends_with('>') || depth > 0 {
        let at = scopes.rfind(['<', '>'])?;
        depth += if scopes[at..].starts_with('>') { 1 } else { -1 };
        scopes = &scopes[..at];
    }
    scopes.rsplit("::").next()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_reduced_to_what_the_scan_lists() {
        let names = ["~Grid", "Grid<T>", "operator+=", "operator double", "operators"];
        assert_eq!(names.map(plain_name), ["Grid", "Grid", "operator", "operator", "operators"]);
        let scopes = ["", "ns::", "ns::Grid<a::b<int>, 2>::"];
        assert_eq!(scopes.map(innermost_scope), [None, Some("ns"), Some("Grid")]);
    }
}
