//! How many functions one request may reach, through how many calls, and how large its classes may be.
//! `docs/reference/limits.md` states these figures.

use gradsmith_ir::{Diagnostic, Note, REQUESTER};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::link::{FunctionRef, Linked};
use crate::tree::{Mention, Tree, Type, TypeIndex};

const MOST_FUNCTIONS: usize = 20_000;
const LONGEST_CHAIN: usize = 1_000;
const MOST_MEMBERS: usize = 50_000;

impl Linked {
    /// The error for a request that is past a limit.
    pub fn excess(&self) -> Option<Diagnostic> {
        let refusal = |message, notes, help: &str| {
            let tree = &self.trees[REQUESTER];
            let location = tree.location(tree.requests[self.request.index].at);
            Some(Diagnostic { location, message, notes, help: help.into(), remedy: None })
        };
        if self.entities.len() > MOST_FUNCTIONS {
            return refusal(
                format!("this request reaches more than {MOST_FUNCTIONS} functions"),
                Vec::new(),
                "request the derivatives of its parts, or write a custom derivative for a large part",
            );
        }
        if let Some((class, user)) = self.class_with_too_many_members() {
            return refusal(
                format!(
                    "this request reaches `{class}`, which has more than {MOST_MEMBERS} members, with those of its members"
                ),
                vec![self.note_at(user, "it is used in")],
                "put members of one type in an array, which counts as one element",
            );
        }
        let mut callees = vec![Vec::new(); self.entities.len()];
        for (id, entity) in self.entities.iter().enumerate() {
            entity.callers.iter().for_each(|&caller| callees[caller].push(id));
        }
        let declared = self.entities[start_of_longer_chain(&callees, LONGEST_CHAIN)?].declared;
        refusal(
            format!("this request reaches a chain of calls through more than {LONGEST_CHAIN} functions"),
            vec![self.note_at(declared, "one starts at")],
            "join some of those functions, or let one call itself: recursion counts once",
        )
    }

    fn note_at(&self, function: FunctionRef, lead: &str) -> Note {
        let own = self.function(function);
        Note {
            location: self.trees[function.0].location(own.at),
            message: format!("{lead} `{}`", own.qualified_name),
        }
    }

    /// Its name, and a function that uses it or a pointer to it.
    fn class_with_too_many_members(&self) -> Option<(&str, FunctionRef)> {
        let (mut seen, mut counts) = (FxHashSet::default(), vec![FxHashMap::default(); self.trees.len()]);
        for function in self.entities.iter().flat_map(|entity| [entity.declared, entity.defined]) {
            let (source, tree) = (function.0, &self.trees[function.0]);
            let mentioned = self.function(function).mentions.iter().filter_map(|mention| match *mention {
                Mention::Type(ty) => Some(ty),
                _ => None,
            });
            let mut pending: Vec<TypeIndex> = mentioned.collect();
            while let Some(ty) = pending.pop() {
                match &tree.types[ty] {
                    _ if !seen.insert((source, ty)) => {}
                    Type::Pointer { to: part, .. } | Type::Array { of: part, .. } => pending.push(*part),
                    Type::Record(record) if members(tree, ty, &mut counts[source]) > MOST_MEMBERS => {
                        return Some((&record.name, function));
                    }
                    Type::Record(record) => pending.extend(record.fields.iter().map(|field| field.ty)),
                    _ => {}
                }
            }
        }
        None
    }
}

fn members(tree: &Tree, ty: TypeIndex, counts: &mut FxHashMap<TypeIndex, usize>) -> usize {
    match &tree.types[ty] {
        Type::Array { of, .. } => members(tree, *of, counts),
        Type::Record(record) => counts.get(&ty).copied().unwrap_or_else(|| {
            let inner = record.fields.iter().map(|field| members(tree, field.ty, counts));
            let count = inner.fold(record.fields.len(), usize::saturating_add);
            counts.insert(ty, count);
            count
        }),
        _ => 0,
    }
}

/// A function, reached from the first, that starts a chain of more than `limit`. A call back into the chain ends it.
fn start_of_longer_chain(callees: &[Vec<usize>], limit: usize) -> Option<usize> {
    let mut lengths = vec![0; callees.len()];
    let mut is_seen = vec![false; callees.len()];
    let mut path = vec![(0, callees.first()?.iter())];
    is_seen[0] = true;
    while let Some((id, remaining)) = path.last_mut() {
        match remaining.find(|&&callee| !std::mem::replace(&mut is_seen[callee], true)) {
            Some(&callee) => path.push((callee, callees[callee].iter())),
            None => {
                lengths[*id] = 1 + callees[*id].iter().map(|&callee| lengths[callee]).max().unwrap_or(0);
                if lengths[*id] > limit {
                    return Some(*id);
                }
                path.pop();
            }
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_way_counts_and_recursion_counts_once() {
        let callees = [vec![3, 2, 1], vec![2], vec![3, 0], vec![3]];
        assert_eq!([2, 3, 4].map(|limit| start_of_longer_chain(&callees, limit)), [Some(1), Some(0), None]);
    }
}
