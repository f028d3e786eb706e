//! Which values are active. A float is if it depends on an input (it is varied) and the result depends on it
//! (it is useful). A pointer is if an active access goes through it.

use gradsmith_ir::*;
use gradsmith_optimize::Access;
use rustc_hash::{FxHashMap, FxHashSet};

use super::memory::{CellId, ObjectId, Origin};
use super::points_to::Pointers;
use super::{Facts, InstKey, Node, Road, Scope, Site, Step};
use crate::partials;

/// Its nodes are the values, then what is written to and read from each cell, then the opaque instructions.
#[derive(Default)]
struct Graph {
    edges: Vec<(Node, Node)>,
}

impl Graph {
    fn reached(&self, size: usize, from: Vec<Node>, backwards: bool) -> Vec<bool> {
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

pub(super) struct Activity {
    values: usize,
    opaque: FxHashMap<InstKey, Node>,
    varied: Vec<bool>,
    useful: Vec<bool>,
    /// For each cell: what is read from it has a derivative, so a write to it must see to the shadow.
    is_watched: Vec<bool>,
    /// For each value: it is a pointer that needs a shadow, and may have one.
    shadowed: Vec<bool>,
}

pub(super) fn solve(scope: &Scope, pointers: &Pointers) -> Activity {
    let (values, cells) = (scope.types.len(), pointers.memory.cells.len());
    let mut activity = Activity {
        values,
        opaque: FxHashMap::default(),
        varied: Vec::new(),
        useful: Vec::new(),
        is_watched: vec![false; cells],
        shadowed: Vec::new(),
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
    activity.varied = graph.reached(size, inputs, false);
    activity.useful = graph.reached(size, outputs, true);
    for site in scope.sites().filter(|site| site.inst.op == Op::Load) {
        if activity.is_active_float(scope.result(site)) {
            pointers.footprint(site.inst).reads.iter().for_each(|&cell| activity.is_watched[cell] = true);
        }
    }
    activity.find_shadowed_pointers(scope, pointers);
    activity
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
        self.opaque.get(&InstKey::of(inst)).is_some_and(|&node| self.is_active_float(node))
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
                || memory.overlapping(cell, kinds).any(|other| self.is_watched[other])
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
                (Op::Store, _) if is_float(&scope.arg(site, 1)) => graph
                    .edges
                    .extend(footprint.writes.iter().map(|&cell| (scope.arg(site, 1), self.written(cell)))),
                (op, _) if op.is_call() || matches!(op, Op::CopyBytes { .. }) => {
                    let node = self.values + 2 * memory.cells.len() + self.opaque.len();
                    self.opaque.insert(InstKey::of(inst), node);
                    graph.edges.extend(
                        args.filter(is_float)
                            .chain(footprint.reads.iter().map(|&cell| self.read(cell)))
                            .map(|source| (source, node)),
                    );
                    graph.edges.extend(result.map(|result| (node, result)));
                    // A call through a pointer stops the program rather than leave a derivative in memory.
                    if !matches!(op, Op::CallIndirect(_)) {
                        graph.edges.extend(footprint.writes.iter().map(|&cell| (node, self.written(cell))));
                    }
                }
                _ => {}
            }
        }
        graph
    }

    fn is_active_access(&self, scope: &Scope, pointers: &Pointers, site: Site) -> bool {
        match site.inst.op {
            Op::Load => {
                self.is_active_float(scope.result(site))
                    || self.shadowed.get(scope.result(site)) == Some(&true)
            }
            Op::Store => self.overwrites_active(pointers, site.inst, Access::FLOATS.with(Access::POINTER)),
            _ => false,
        }
    }

    /// Follows the addresses of active accesses back to where they come from, through memory too.
    fn find_shadowed_pointers(&mut self, scope: &Scope, pointers: &Pointers) {
        let memory = &pointers.memory;
        let may_have_shadow =
            |pointer: Node| pointers.objects(pointer).any(|object| !pointers.is_bare[object]);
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
            match site.inst.op {
                op if op.is_address() || matches!(op, Op::Convert | Op::Reallocate) => {
                    edge(first, scope.result(site))
                }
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
            self.is_watched[cell] |= needed[self.read(cell)];
        }
    }

    /// Whether memory that has or may have no shadow is given a value with a derivative.
    fn needs_table(&self, scope: &Scope, pointers: &Pointers) -> FxHashSet<ObjectId> {
        let stores = scope
            .sites()
            .filter(|site| site.inst.op == Op::Store && self.is_active_float(scope.arg(*site, 1)));
        let mut objects: FxHashSet<ObjectId> =
            stores.flat_map(|site| pointers.objects(scope.arg(site, 0))).collect();
        if objects.iter().any(|&object| pointers.is_bare[object]) {
            objects.extend(0..pointers.is_bare.len());
        }
        objects
    }

    fn is_forbidden(&self, scope: &Scope, pointers: &Pointers, site: Site) -> bool {
        let outside_matters =
            || pointers.footprint(site.inst).writes.iter().any(|&cell| self.useful[self.written(cell)]);
        let takes_varied = self.varied[self.opaque[&InstKey::of(site.inst)]];
        scope.passes_floats_by_address(site)
            || !pointers.may_leave_known_targets(scope, site)
            || self.flows_through(site.inst)
            || (takes_varied && outside_matters())
            || self.overwrites_active(pointers, site.inst, Access::ALL)
    }

    pub fn facts(&self, scope: &Scope, pointers: &Pointers) -> Facts {
        let active = (0..self.values)
            .map(|node| self.shadowed[node] || (scope.types[node].is_float() && self.is_active_float(node)))
            .collect();
        let mut facts = Facts { first_node: scope.first_node.clone(), active, ..Facts::default() };
        let tabled = self.needs_table(scope, pointers);
        let may_lack_shadow = |&object: &ObjectId| {
            pointers.is_bare[object] || matches!(pointers.memory.origin(object), Origin::BehindGiven { .. })
        };
        for site in scope.sites() {
            let key = InstKey::of(site.inst);
            match site.inst.op {
                Op::Load | Op::Store if self.is_active_access(scope, pointers, site) => {
                    let address = scope.arg(site, 0);
                    let mut lacking = pointers.objects(address).filter(may_lack_shadow);
                    let road = match scope.types[address].pointee().is_pointer() {
                        true if !self.shadowed[address] => continue,
                        true if pointers.objects(address).any(|object| pointers.inputs.contains(&object)) => {
                            Road::Guarded
                        }
                        false if lacking.clone().any(|object| tabled.contains(&object)) => Road::Table,
                        false if lacking.next().is_some() => Road::Guarded,
                        _ => Road::Direct,
                    };
                    facts.roads.insert(key, road);
                    facts.derived.insert(site.function);
                }
                Op::Reallocate if self.shadowed[scope.result(site)] => {
                    facts.regrown.extend(
                        pointers
                            .objects(scope.result(site))
                            .find_map(|object| pointers.memory.objects[object].element)
                            .map(|element| (key, element)),
                    );
                }
                Op::CallIndirect(_) if self.is_forbidden(scope, pointers, site) => {
                    facts.forbidden.insert(key);
                    facts
                        .derived
                        .extend(pointers.may_leave_known_targets(scope, site).then_some(site.function));
                }
                _ => {}
            }
        }
        mark_functions(scope, &mut facts);
        facts
    }
}

/// Spreads `derived` and `way_back` from instructions to their functions, and on to the callers.
fn mark_functions(scope: &Scope, facts: &mut Facts) {
    let order = scope.instances.callees_first();
    loop {
        let before = facts.derived.len() + facts.way_back.len();
        for &id in &order {
            let function = &scope.instances.functions[id];
            let active = || function.values.all().filter(|&value| facts.is_active(id, value));
            let goes_back = active().any(|value| function.values.ty(value).is_float())
                || function.body.any(|inst| facts.goes_back(id, &function.values, inst));
            let is_derived = goes_back
                || active().next().is_some()
                || function.callees().iter().any(|&callee| facts.is_derived(callee));
            facts.way_back.extend(goes_back.then_some(id));
            facts.derived.extend(is_derived.then_some(id));
        }
        if before == facts.derived.len() + facts.way_back.len() {
            return;
        }
    }
}
