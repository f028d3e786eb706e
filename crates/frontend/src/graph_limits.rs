//! How many functions one request may reach, and through how many calls. `docs/limits.md` states these figures.

use gradsmith_ir::{Diagnostic, Note, REQUESTER};

use crate::link::Linked;

const MOST_FUNCTIONS: usize = 20_000;
const LONGEST_CHAIN: usize = 1_000;

impl Linked {
    /// The error for a request that is past a limit.
    pub fn excess(&self) -> Option<Diagnostic> {
        let refusal = |message, notes, help: &str| {
            let tree = &self.trees[REQUESTER];
            let location = tree.location(tree.requests[self.request.index].at);
            Some(Diagnostic { location, message, notes, help: help.into(), undefined: None })
        };
        if self.entities.len() > MOST_FUNCTIONS {
            return refusal(
                format!("this request reaches more than {MOST_FUNCTIONS} functions"),
                Vec::new(),
                "request the derivatives of its parts, or write a custom derivative for a large part",
            );
        }
        let mut callees = vec![Vec::new(); self.entities.len()];
        for (id, entity) in self.entities.iter().enumerate() {
            entity.callers.iter().for_each(|&caller| callees[caller].push(id));
        }
        let declared = self.entities[start_of_longer_chain(&callees, LONGEST_CHAIN)?].declared;
        let function = self.function(declared);
        let note = Note {
            location: self.trees[declared.0].location(function.at),
            message: format!("one starts at `{}`", function.qualified_name),
        };
        refusal(
            format!("this request reaches a chain of calls through more than {LONGEST_CHAIN} functions"),
            vec![note],
            "join some of those functions, or let one call itself: recursion counts once",
        )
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
