//! Which values are active. A float is if it depends on an input (it is varied) and the result depends on it
//! (it is useful). A pointer is if an active access goes through it.

use gradsmith_ir::*;
use gradsmith_partials as partials;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::access::Access;
use crate::aliasing::memory::{Cell, CellId, ObjectId, Origin};
use crate::aliasing::pointers::Pointers;
use crate::aliasing::points_to::touches_bytes;
use crate::escape::objects::ObjectEscape;
use crate::facts::Infinities;
use crate::program::scope::{Node, Scope, Site, Step};

/// Its nodes are the values, then what is written to and read from each cell, then the opaque instructions.
#[derive(Default)]
pub(super) struct Graph {
    pub(super) edges: Vec<(Node, Node)>,
}

impl Graph {
    pub(super) fn reached(&self, size: usize, from: Vec<Node>, backwards: bool) -> Vec<bool> {
        let mut next = vec![Vec::new(); size];
        for &(source, target) in &self.edges {
            if backwards { next[target].push(source) } else { next[source].push(target) }
        }
        let (mut reached, mut pending) = (vec![false; size], from);
        while let Some(node) = pending.pop() {
            if !std::mem::replace(&mut reached[node], true) {
                pending.append(&mut next[node]);
            }
        }
        reached
    }
}

pub struct Activity {
    pub(super) values: usize,
    pub(super) opaque: FxHashMap<InstId, Node>,
    pub(super) varied: Vec<bool>,
    pub(super) useful: Vec<bool>,
    /// The calls whose rule is applied, and the copies of unions that are differentiated.
    pub(super) handled: FxHashSet<InstId>,
    /// The stores of integers that go to the shadow too.
    pub(super) mirrored: FxHashSet<InstId>,
    /// For each cell: what is read from it has a derivative, so a write to it must see to the shadow.
    is_read_actively: Vec<bool>,
    /// For each value: it is a pointer that needs a shadow, and may have one.
    pub(super) shadowed: Vec<bool>,
    pub(super) infinities: Vec<Infinities>,
    graph: Graph,
}

pub fn solve(scope: &Scope, pointers: &Pointers, escape: &ObjectEscape) -> Activity {
    let (values, cells) = (scope.types.len(), pointers.memory.cells.len());
    let mut activity = Activity {
        values,
        opaque: FxHashMap::default(),
        handled: FxHashSet::default(),
        mirrored: FxHashSet::default(),
        varied: Vec::new(),
        useful: Vec::new(),
        is_read_actively: vec![false; cells],
        shadowed: Vec::new(),
        infinities: Vec::new(),
        graph: Graph::default(),
    };
    let graph = activity.float_flows(scope, pointers);
    let size = values + 2 * cells + activity.opaque.len();

    let (root, memory) = (scope.instances.root, &pointers.memory);
    let body = &scope.instances.functions[root].body;
    let mut inputs: Vec<Node> = scope
        .request
        .parameters
        .iter()
        .map(|&index| scope.node(root, body.params[index]))
        .filter(|&node| scope.types[node].is_float())
        .collect();
    let mut outputs: Vec<Node> = body.yields.iter().map(|&value| scope.node(root, value)).collect();
    for &object in &pointers.inputs {
        let is_output = matches!(
            memory.origin(object),
            Origin::Given { is_output: true } | Origin::BehindGiven { is_copy: false }
        );
        for &cell in memory.objects[object]
            .cells
            .iter()
            .filter(|&&cell| memory.cells[cell].kinds.overlaps(Access::FLOATS))
        {
            inputs.push(activity.read(cell));
            outputs.extend(is_output.then(|| activity.written(cell)));
        }
    }
    let mut containers = pointers.tabled.clone();
    containers.retain(|&object| memory.origin(object) == Origin::Given { is_output: true });
    if scope.request.recipe.returns_container(&scope.module.declarations[scope.request.function]) {
        containers.extend(pointers.objects(scope.parameter(0)));
    }
    for object in memory.reachable(containers) {
        for &cell in memory.objects[object]
            .cells
            .iter()
            .filter(|&&cell| memory.cells[cell].kinds.overlaps(Access::FLOATS))
        {
            outputs.push(activity.written(cell));
            activity.is_read_actively[cell] = true;
        }
    }
    // Even a constant is rounded.
    let rounds =
        |op| matches!(op, Op::CallOriginal(hook) if scope.request.recipe.hooks.rounded.contains(&hook));
    let roundings = scope.sites().filter(|site| rounds(site.inst.op));
    inputs.extend(roundings.map(|site| activity.opaque[&site.inst.id]));
    for site in scope.sites() {
        match site.inst.op {
            // Only the search for borders meets a seed outside those sweeps. To that, the unknowns vary.
            Op::StandIn(StandInOp::Seed { depth })
                if scope.request.recipe.probing().is_none_or(|own| own == depth) =>
            {
                inputs.push(scope.result(site))
            }
            Op::StandIn(StandInOp::Probe { .. }) => outputs.push(scope.arg(site, 0)),
            // Nothing is known of the other ranks.
            op if scope.request.recipe.probing().is_none() => match scope.module.message_step(op) {
                Some(MessageStep::Put) => outputs.push(scope.arg(site, 3)),
                Some(MessageStep::Take) => inputs.push(scope.result(site)),
                _ => {}
            },
            _ => {}
        }
    }
    activity.varied = graph.reached(size, inputs, false);
    activity.useful = graph.reached(size, outputs, true);
    for site in scope.sites().filter(|site| site.inst.op == Op::Load) {
        if activity.is_active_float(scope.result(site)) {
            pointers
                .footprint(site.inst)
                .reads
                .iter()
                .for_each(|&cell| activity.is_read_actively[cell] = true);
        }
    }
    activity.find_infinities(scope, &graph);
    activity.find_handled(scope, pointers, escape);
    activity.find_shadowed_pointers(scope, pointers, escape);
    Activity { graph, ..activity }
}

impl Activity {
    fn written(&self, cell: CellId) -> Node {
        self.values + 2 * cell
    }

    fn read(&self, cell: CellId) -> Node {
        self.values + 2 * cell + 1
    }

    pub fn is_varied(&self, node: Node) -> bool {
        self.varied[node]
    }

    /// For each node: whether it would be varied if there were these flows too.
    pub fn would_vary(&self, flows: impl Iterator<Item = (Node, Node)>) -> Vec<bool> {
        let graph = Graph { edges: self.graph.edges.iter().copied().chain(flows).collect() };
        let varied = (0..self.varied.len()).filter(|&node| self.varied[node]);
        graph.reached(self.varied.len(), varied.collect(), false)
    }

    pub fn is_useful(&self, node: Node) -> bool {
        self.useful[node]
    }

    /// Whether the result depends on what is written to the cell.
    pub fn is_write_useful(&self, cell: CellId) -> bool {
        self.useful[self.written(cell)]
    }

    /// The value that an access moves, or the node of an opaque instruction.
    pub fn carrier(&self, scope: &Scope, site: Site) -> Option<Node> {
        match site.inst.op {
            Op::Load => Some(scope.result(site)),
            op if op.is_store() => Some(scope.arg(site, 1)),
            _ => self.opaque.get(&site.inst.id).copied(),
        }
    }

    pub fn is_active_float(&self, node: Node) -> bool {
        self.varied[node] && self.useful[node]
    }

    pub fn is_shadowed(&self, pointer: Node) -> bool {
        self.shadowed[pointer]
    }

    pub fn holds_varied(&self, cell: CellId) -> bool {
        self.varied[self.read(cell)]
    }

    pub fn object_holds_varied(&self, pointers: &Pointers, object: ObjectId) -> bool {
        pointers.inputs.contains(&object)
            || pointers.memory.objects[object].cells.iter().any(|&cell| self.varied[self.written(cell)])
    }

    /// Whether a derivative would have to pass through an opaque instruction.
    pub fn flows_through(&self, inst: &Inst) -> bool {
        self.opaque.get(&inst.id).is_some_and(|&node| self.is_active_float(node))
    }

    pub fn is_given_varied(&self, inst: &Inst) -> bool {
        self.opaque.get(&inst.id).is_some_and(|&node| self.varied[node])
    }

    /// Whether the result depends on a number that the pointer may lead to.
    pub fn is_read_through(&self, pointers: &Pointers, pointer: Node) -> bool {
        let memory = &pointers.memory;
        pointers.targets[pointer].iter().any(|&target| {
            let own = Cell { target, size: 1, kinds: Access::FLOATS };
            memory.objects[target.object].cells.iter().any(|&cell| {
                let other = &memory.cells[cell];
                self.is_read_actively[cell] && other.kinds.overlaps(Access::FLOATS) && own.shares_bytes(other)
            })
        })
    }

    /// Whether the instruction may overwrite something of these kinds that has a derivative.
    pub fn overwrites_active(&self, pointers: &Pointers, inst: &Inst, kinds: Access) -> bool {
        let memory = &pointers.memory;
        pointers.footprint(inst).writes.iter().any(|&cell| {
            let is_output = matches!(
                memory.origin(pointers.object_of(cell)),
                Origin::Given { is_output: true } | Origin::BehindGiven { is_copy: false }
            );
            let writes_floats =
                kinds.overlaps(Access::FLOATS) && memory.cells[cell].kinds.overlaps(Access::FLOATS);
            (is_output && writes_floats)
                || memory.overlapping(cell, kinds).any(|other| self.is_read_actively[other])
        })
    }

    fn float_flows(&mut self, scope: &Scope, pointers: &Pointers) -> Graph {
        let memory = &pointers.memory;
        let mut graph = Graph::default();
        for cell in 0..memory.cells.len() {
            graph.edges.extend(
                memory.overlapping(cell, Access::FLOATS).map(|other| (self.written(cell), self.read(other))),
            );
        }
        let is_float = |&node: &Node| scope.types[node].is_float();
        for step in &scope.steps {
            let site = match *step {
                Step::Run(site) => site,
                Step::Pass { from, to } => {
                    graph.edges.extend(is_float(&to).then_some((from, to)));
                    continue;
                }
            };
            let (inst, footprint) = (site.inst, pointers.footprint(site.inst));
            let args = (0..inst.args.len()).map(|index| scope.arg(site, index));
            let result = inst.results.first().map(|_| scope.result(site)).filter(is_float);
            match (inst.op, result) {
                (Op::Select | Op::Call(_), _) => {}
                (op, Some(result)) if op.is_pure() => {
                    let carrying = args
                        .enumerate()
                        .filter(|(index, arg)| is_float(arg) && !partials::is_flat(op, *index));
                    graph.edges.extend(carrying.map(|(_, arg)| (arg, result)));
                }
                (Op::Load, Some(result)) => {
                    graph.edges.extend(footprint.reads.iter().map(|&cell| (self.read(cell), result)))
                }
                (op, before) if op.is_store() && is_float(&scope.arg(site, 1)) => {
                    for &cell in &footprint.writes {
                        graph.edges.push((scope.arg(site, 1), self.written(cell)));
                        graph.edges.extend(before.map(|before| (self.read(cell), before)));
                    }
                }
                (op, _) if scope.module.rule(op) == Some(Rule::Constant) => {}
                (op, _)
                    if op.is_call() || (touches_bytes(inst) && op.effects().reads != Touched::Nothing) =>
                {
                    let node = self.values + 2 * memory.cells.len() + self.opaque.len();
                    self.opaque.insert(inst.id, node);
                    graph.edges.extend(
                        args.filter(is_float)
                            .chain(footprint.reads.iter().map(|&cell| self.read(cell)))
                            .map(|source| (source, node)),
                    );
                    graph.edges.extend(result.map(|result| (node, result)));
                    // A call through a pointer stops the program rather than leave a derivative in memory.
                    if !scope.module.is_fallback(op) {
                        graph.edges.extend(footprint.writes.iter().map(|&cell| (node, self.written(cell))));
                    }
                }
                _ => {}
            }
        }
        graph
    }

    pub fn is_active_access(&self, scope: &Scope, pointers: &Pointers, site: Site) -> bool {
        match site.inst.op {
            Op::Load => {
                self.is_active_float(scope.result(site))
                    || self.shadowed.get(scope.result(site)) == Some(&true)
            }
            op if op.is_store() => {
                self.overwrites_active(pointers, site.inst, Access::FLOATS.with(Access::POINTER))
            }
            _ => false,
        }
    }

    fn find_handled(&mut self, scope: &Scope, pointers: &Pointers, escape: &ObjectEscape) {
        let has_rule =
            |site: &Site| scope.module.rule(site.inst.op).is_some_and(|rule| rule != Rule::Constant);
        let candidates: Vec<Site> = scope
            .sites()
            .filter(|site| has_rule(site) || copies_union(scope, pointers, escape, *site))
            .collect();
        let mut before = None;
        while before.replace(self.handled.len()) != Some(self.handled.len()) {
            for site in &candidates {
                let (key, inst) = (site.inst.id, site.inst);
                if self.is_given_varied(inst) || self.overwrites_active(pointers, inst, Access::FLOATS) {
                    self.handled.insert(key);
                    pointers
                        .footprint(inst)
                        .reads
                        .iter()
                        .for_each(|&cell| self.is_read_actively[cell] = true);
                }
            }
        }
        let ruled = candidates.iter().filter(|site| has_rule(site) && self.handled.contains(&site.inst.id));
        let seen_by_rules: FxHashSet<CellId> =
            ruled.flat_map(|site| pointers.footprint(site.inst).reads.iter().copied()).collect();
        for site in scope.sites().filter(|site| site.inst.op == Op::Store && !seen_by_rules.is_empty()) {
            let (ty, writes) = (scope.types[scope.arg(site, 1)], &pointers.footprint(site.inst).writes);
            let is_member = |cell: CellId| {
                pointers.memory.objects[pointers.object_of(cell)].element.is_some_and(|element| {
                    scope.module.types.record(element).is_some()
                        && scope.module.types.contains(element, &mut Ty::is_pointer)
                })
            };
            let is_seen = |&cell: &CellId| {
                is_member(cell)
                    && pointers
                        .memory
                        .overlapping(cell, Access::ALL)
                        .any(|other| seen_by_rules.contains(&other))
            };
            if !ty.is_float() && !ty.is_pointer() && writes.iter().any(is_seen) {
                self.mirrored.insert(site.inst.id);
            }
        }
    }

    /// Follows the addresses of active accesses back to where they come from, through memory too.
    fn find_shadowed_pointers(&mut self, scope: &Scope, pointers: &Pointers, escape: &ObjectEscape) {
        let memory = &pointers.memory;
        let may_have_shadow = |pointer: Node| pointers.objects(pointer).any(|object| !escape.is_bare(object));
        let mut graph = Graph::default();
        for cell in 0..memory.cells.len() {
            graph.edges.extend(
                memory.overlapping(cell, Access::POINTER).map(|other| (self.written(cell), self.read(other))),
            );
        }
        let mut needed = Vec::new();
        for step in &scope.steps {
            let mut edge = |from: Node, to: Node| {
                if to >= self.values || may_have_shadow(to) {
                    graph.edges.push((from, to));
                }
            };
            let site = match *step {
                Step::Run(site) if !site.inst.args.is_empty() => site,
                Step::Run(_) => continue,
                Step::Pass { from, to } => {
                    edge(from, to);
                    continue;
                }
            };
            let (first, footprint) = (scope.arg(site, 0), pointers.footprint(site.inst));
            needed.extend(self.is_active_access(scope, pointers, site).then_some(first));
            let (key, args) = (site.inst.id, (0..site.inst.args.len()).map(|index| scope.arg(site, index)));
            needed.extend(self.mirrored.contains(&key).then_some(first));
            if self.handled.contains(&key) {
                needed.extend(args.clone().chain(footprint.reads.iter().map(|&cell| self.read(cell))));
            }
            match site.inst.op {
                Op::CopyBytes { .. } | Op::FillBytes if copies_union(scope, pointers, escape, site) => {
                    for &cell in &footprint.writes {
                        let sources = args.clone().chain(footprint.reads.iter().map(|&cell| self.read(cell)));
                        sources.for_each(|source| edge(source, self.written(cell)));
                    }
                }
                op if op.is_address() || matches!(op, Op::Convert | Op::Reallocate) => {
                    edge(first, scope.result(site))
                }
                Op::TableSlot { .. } => edge(scope.arg(site, 1), scope.result(site)),
                Op::Load => footprint
                    .reads
                    .iter()
                    .map(|&cell| self.read(cell))
                    .chain([first])
                    .for_each(|source| edge(source, scope.result(site))),
                Op::Store if scope.types[scope.arg(site, 1)].is_pointer() => {
                    for &cell in &footprint.writes {
                        edge(first, self.written(cell));
                        edge(scope.arg(site, 1), self.written(cell));
                    }
                }
                _ => {}
            }
        }
        let needed = graph.reached(self.varied.len(), needed, true);
        self.shadowed = (0..self.values).map(|node| needed[node] && may_have_shadow(node)).collect();
        for cell in 0..memory.cells.len() {
            self.is_read_actively[cell] |= needed[self.read(cell)];
        }
    }
}

/// Whether it copies or clears a union, in objects whose shadows are ours.
pub fn copies_union(scope: &Scope, pointers: &Pointers, escape: &ObjectEscape, site: Site) -> bool {
    let is_ours = |object: ObjectId| {
        !escape.is_bare(object) && matches!(pointers.memory.origin(object), Origin::Local(_) | Origin::Heap)
    };
    let is_union = |index: usize| {
        let pointer = scope.arg(site, index);
        scope.module.types.record(scope.types[pointer].pointee()).is_some_and(|record| record.is_union)
            && pointers.objects(pointer).all(is_ours)
    };
    match site.inst.op {
        Op::CopyBytes { .. } => is_union(0) && is_union(1),
        Op::FillBytes => is_union(0) && scope.values(site).as_int(site.inst.args[1]) == Some(0),
        _ => false,
    }
}
