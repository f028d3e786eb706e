//! Gathers the functions that one request reaches, from however many sources.
//!
//! They are numbered in the order of first use, so the result depends on nothing else that the trees hold.

use std::sync::Arc;

use gradsmith_ir::{DeclId, REQUESTER, SourceId};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::tree::{self, FunctionIndex, Mention, Tree, Type, TypeIndex};

/// A request, and one of the functions that it may be about.
#[derive(Clone, Copy, Debug)]
pub struct RequestId {
    pub(crate) index: usize,
    function: Option<FunctionIndex>,
}

impl Tree {
    pub fn requests(&self) -> Vec<RequestId> {
        let each = |(index, request): (usize, &tree::Request)| -> Vec<RequestId> {
            let functions = request.functions.iter().copied().map(Some);
            let none = request.functions.is_empty().then_some(None);
            functions.chain(none).map(|function| RequestId { index, function }).collect()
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

pub(crate) struct Entity {
    pub declared: FunctionRef,
    pub defined: FunctionRef,
    pub rivals: Vec<String>,
    pub is_pinned: bool,
    /// What it calls depends on the program, so its derivative cannot go in a unit that programs share.
    pub stays_with_requester: bool,
    callers: Vec<usize>,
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
    targets: FxHashMap<(SourceId, TypeIndex), Vec<usize>>,
}

/// `key` is the caller's for the requesting source.
pub fn link(
    key: usize,
    tree: Arc<Tree>,
    request: RequestId,
    find: &mut dyn FnMut(&Reference) -> Found,
) -> Linked {
    let mut linked = Linked {
        keys: vec![key],
        trees: vec![tree],
        request,
        entities: Vec::new(),
        ids: FxHashMap::default(),
        targets: FxHashMap::default(),
    };
    if let Some(function) = request.function {
        linked.add((REQUESTER, function), None);
    }
    let (mut visited, mut indirect_calls, mut addresses) = (0, Vec::new(), Vec::new());
    while visited < linked.entities.len() {
        while visited < linked.entities.len() {
            linked.resolve(visited, find);
            let (source, index) = linked.entities[visited].defined;
            for &mention in &Arc::clone(&linked.trees[source]).functions[index].mentions {
                match mention {
                    Mention::Function(callee) => _ = linked.add((source, callee), Some(visited)),
                    Mention::Address(target) => addresses.push((source, target)),
                    Mention::IndirectCall(signature) => indirect_calls.push((visited, source, signature)),
                    Mention::Type(_) | Mention::Global(_) => {}
                }
            }
            visited += 1;
        }
        for &(caller, source, signature) in &indirect_calls {
            linked.add_targets(caller, source, signature, &addresses);
        }
    }
    linked.keep_callers_with_requester();
    linked
}

impl Linked {
    pub(crate) fn function(&self, (source, index): FunctionRef) -> &tree::Function {
        &self.trees[source].functions[index]
    }

    pub(crate) fn entity(&self, id: DeclId) -> &Entity {
        &self.entities[id.as_u32() as usize]
    }

    pub(crate) fn id(&self, function: FunctionRef) -> DeclId {
        DeclId::from_u32(self.ids[&function] as u32)
    }

    pub(crate) fn targets(&self, source: SourceId, signature: TypeIndex) -> Vec<DeclId> {
        self.targets[&(source, signature)].iter().map(|&id| DeclId::from_u32(id as u32)).collect()
    }

    /// The caller's key of the source that defines a function.
    pub fn defining_key(&self, id: DeclId) -> usize {
        self.keys[self.entity(id).defined.0]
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

    fn resolve(&mut self, id: usize, find: &mut dyn FnMut(&Reference) -> Found) {
        let declared = self.entities[id].declared;
        let function = self.function(declared);
        let Some(symbol) = function.symbol.as_deref().filter(|_| function.body.is_none() || function.is_weak)
        else {
            return;
        };
        let scopes = function.qualified_name.strip_suffix(&function.name).unwrap_or_default();
        let found = find(&Reference {
            symbol,
            name: plain_name(&function.name),
            scope: innermost_scope(scopes),
            is_weak: function.is_weak,
            is_promising: id == 0 || function.is_weak || (function.is_numeric && !function.system),
        });
        match found {
            Found::Nothing => {}
            Found::Several(rivals) => self.entities[id].rivals = rivals,
            Found::Definition { key, tree, function, has_rivals } => {
                let source = self.keys.iter().position(|&known| known == key).unwrap_or_else(|| {
                    self.keys.push(key);
                    self.trees.push(tree);
                    self.keys.len() - 1
                });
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
        let found: Vec<FunctionRef> = listed
            .chain(addresses.iter().copied())
            .filter(|&target| key(target.0, self.function(target).signature) == key(source, signature))
            .filter(|&target| seen.insert(self.function(target).symbol.as_ref().ok_or(target)))
            .collect();
        self.entities[caller].stays_with_requester |= found.iter().any(|&(other, _)| other != source);
        let targets = found.into_iter().map(|target| self.add(target, Some(caller))).collect();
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
