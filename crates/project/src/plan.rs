//! The graph of generated functions, and why each is stale.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use gradsmith_diagnostics::Problem;
use gradsmith_emit::{Assembly, Node};
use gradsmith_ir::Role;
use rustc_hash::FxHashMap;

use crate::derive::Answer;
use crate::history::{History, OwnCode};
use crate::output::{OutputFolder, read_unit};
use crate::pass::Pass;
use crate::schedule::Outcome;

#[derive(Default)]
pub struct Plan {
    pub requests: Vec<PlannedRequest>,
    /// Each after those that it calls, recursion aside.
    pub nodes: Vec<PlanNode>,
    pub needless_units: Vec<PathBuf>,
    pub problems: Vec<Problem>,
}

pub struct PlannedRequest {
    pub source: PathBuf,
    pub node: usize,
    /// The name of the plain function, if the build made the request.
    pub plain_name: Option<String>,
    /// What it keeps for the reverse sweep, in words.
    pub stores: Vec<String>,
    /// Its IR as text, if the options ask for that.
    pub listing: Option<String>,
}

pub struct PlanNode {
    pub name: String,
    pub role: Role,
    /// The qualified name of the function that it is made from.
    pub original: String,
    pub inlined: Vec<String>,
    pub unit: PathBuf,
    pub callees: Vec<usize>,
    /// Those that call each other have the same, which is the index of one of them.
    pub cycle: Option<usize>,
    /// Why a pass would derive or write it; None if it would not.
    pub stale: Option<String>,
    pub code: String,
}

impl Pass<'_> {
    fn label(&self, source: usize) -> String {
        self.sources.list[source].mirrored.display().to_string()
    }

    fn own_code(&self, answer: &Answer) -> OwnCode {
        answer
            .functions
            .iter()
            .map(|((source, name), &digest)| ((self.label(*source), name.clone()), digest))
            .collect()
    }

    pub fn history_of(&self, outcome: &Outcome, assembly: &Assembly) -> History {
        let names: FxHashMap<u128, &String> =
            assembly.nodes.iter().map(|node| (node.identity, &node.name)).collect();
        let request = |(answer, entry): (&Answer, &u128)| {
            (
                (self.label(answer.sources[0]), names[entry].clone()),
                (answer.fingerprint, self.own_code(answer)),
            )
        };
        History {
            requests: outcome.answers.values().zip(&assembly.entries).map(request).collect(),
            nodes: names.keys().copied().collect(),
        }
    }

    pub fn plan(&self, outcome: &Outcome, assembly: &Assembly, folder: &OutputFolder) -> Plan {
        let numbers: FxHashMap<u128, usize> =
            (0..).zip(&assembly.nodes).map(|(number, node)| (node.identity, number)).collect();
        let unit_path = |unit: usize| folder.unit_path(&self.sources.list[unit]);
        let unit_faults: BTreeMap<usize, Option<&str>> = assembly
            .units
            .iter()
            .map(|(&unit, text)| match read_unit(&unit_path(unit)) {
                None => (unit, Some("its unit is missing")),
                Some(old) => (unit, (old != *text).then_some("something else in its unit has changed")),
            })
            .collect();
        let planned = |node: &Node| PlanNode {
            name: node.name.clone(),
            role: node.about.role,
            original: node.about.original.clone(),
            inlined: node.about.inlined.clone(),
            unit: unit_path(node.unit),
            callees: node.callees.iter().map(|callee| numbers[callee]).collect(),
            cycle: node.cycle.map(|member| numbers[&member]),
            stale: None,
            code: node.definition.clone(),
        };
        let mut plan = Plan { nodes: assembly.nodes.iter().map(planned).collect(), ..Plan::default() };
        for ((&id, answer), entry) in outcome.answers.iter().zip(&assembly.entries) {
            let plain_name =
                self.plain.answering(id, &outcome.trees[&id.0].tree).map(|plain| plain.name.clone());
            let (root, source) = (numbers[entry], answer.sources[0]);
            let reason =
                self.why_stale(answer, &plan.nodes[root].name, outcome.derived.contains(&answer.fingerprint));
            for number in plan.reached_from(root) {
                let is_affected =
                    number == root || !self.history.nodes.contains(&assembly.nodes[number].identity);
                let stale = &mut plan.nodes[number].stale;
                *stale = stale.take().or_else(|| reason.clone().filter(|_| is_affected));
            }
            let (source, stores) = (self.sources.list[source].path.clone(), answer.derivation.stores.clone());
            if !plan
                .requests
                .iter()
                .rev()
                .take_while(|other| other.source == source)
                .any(|other| other.node == root && other.plain_name == plain_name)
            {
                let listing = answer.listing.clone();
                plan.requests.push(PlannedRequest { source, node: root, plain_name, stores, listing });
            }
        }
        for (node, assembled) in plan.nodes.iter_mut().zip(&assembly.nodes) {
            node.stale = node.stale.take().or(unit_faults[&assembled.unit].map(String::from));
        }
        plan
    }

    fn why_stale(&self, answer: &Answer, name: &str, is_new: bool) -> Option<String> {
        let Some((fingerprint, before)) =
            self.history.requests.get(&(self.label(answer.sources[0]), name.to_owned()))
        else {
            return Some("it has not been generated".into());
        };
        if *fingerprint == answer.fingerprint {
            return is_new.then(|| "the cache has lost it, or lines that it names have moved".into());
        }
        let changed =
            self.own_code(answer).into_iter().filter(|(key, digest)| before.get(key) != Some(digest));
        let changed: Vec<String> =
            changed.map(|((source, name), _)| format!("`{name}` ({source})")).collect();
        Some(match changed.len() {
            0 => "a type, constant or declaration that it uses has changed".into(),
            1..=3 => format!("{} changed", changed.join(", ")),
            count => format!("{} and {} more changed", changed[..2].join(", "), count - 2),
        })
    }
}

impl Plan {
    /// Adds that of another project.
    pub fn append(&mut self, other: Self) {
        let first = self.nodes.len();
        let requests = other.requests.into_iter();
        self.requests
            .extend(requests.map(|request| PlannedRequest { node: first + request.node, ..request }));
        self.nodes.extend(other.nodes.into_iter().map(|node| PlanNode {
            callees: node.callees.iter().map(|callee| first + callee).collect(),
            cycle: node.cycle.map(|member| first + member),
            ..node
        }));
        self.needless_units.extend(other.needless_units);
        self.problems.extend(other.problems);
    }

    /// The node and all that it calls, in the order of `nodes`.
    pub fn reached_from(&self, node: usize) -> BTreeSet<usize> {
        let (mut reached, mut pending) = (BTreeSet::new(), vec![node]);
        while let Some(node) = pending.pop() {
            if reached.insert(node) {
                pending.extend(&self.nodes[node].callees);
            }
        }
        reached
    }
}
