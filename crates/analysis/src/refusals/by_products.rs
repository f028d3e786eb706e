//! No derivative passes through the solver of `gradsmith::implicit`. This refuses a result that needs one: that depends
//! on something else than the unknowns that the solver has computed from differentiated values.

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::access::Access;
use crate::activity::flow::Activity;
use crate::aliasing::memory::{CellId, Origin};
use crate::aliasing::pointers::Pointers;
use crate::program::scope::{Node, Scope, Site, Step};
use crate::program::timeline::Timeline;
use crate::refusal::Refusal;

const WITHHELD: Op = Op::StandIn(StandInOp::Withheld);

pub fn refusals(scope: &Scope, pointers: &Pointers, activity: &Activity) -> Vec<(FuncId, Refusal)> {
    let withheld: Vec<Site> = scope.sites().filter(|site| site.inst.op == WITHHELD).collect();
    if withheld.is_empty() {
        return Vec::new();
    }
    let passes = withheld.iter().map(|&site| (scope.arg(site, 0), scope.result(site)));
    let would_vary = activity.would_vary(passes);
    let sources = withheld.iter().filter(|&&site| would_vary[scope.result(site)]);
    let solved = solved_values(scope, activity, sources.copied());

    let sites: Vec<Site> = scope.sites().collect();
    let order =
        Order { scope, pointers, sites: &sites, solved: &solved, times: Timeline::new(scope.instances) };
    let root = scope.instances.root;
    let returned = scope.instances.functions[root].body.yields.iter().map(|&value| scope.node(root, value));
    let mut culprits: Vec<Site> = returned.filter_map(|node| solved.get(&node).copied()).collect();
    for (position, &site) in sites.iter().enumerate() {
        let args = (0..site.inst.args.len()).map(|index| scope.arg(site, index));
        let is_needed = match site.inst.op {
            _ if order.stores_solved(site) => order.is_read_back(activity, position),
            Op::CallOriginal(_) => activity.carrier(scope, site).is_some_and(|node| activity.is_useful(node)),
            _ => false,
        };
        culprits.extend(args.filter(|_| is_needed).find_map(|node| solved.get(&node).copied()));
    }
    let refusal = |site: &Site| {
        let message = "the result depends on a number that the solver of an implicit function computes here, besides the unknowns";
        let help = "compute it from the unknowns after the call, or use `gradsmith::detach` on it if it needs no derivative";
        (site.function, Refusal::new(site.inst.pos.clone(), message, help))
    };
    culprits.first().map(refusal).into_iter().collect()
}

/// The useful values that come from these loads without passing through memory, each with one of the loads.
fn solved_values<'a>(
    scope: &Scope<'a>,
    activity: &Activity,
    sources: impl Iterator<Item = Site<'a>>,
) -> FxHashMap<Node, Site<'a>> {
    let mut next = FxHashMap::<Node, Vec<Node>>::default();
    for step in &scope.steps {
        match *step {
            Step::Pass { from, to } => next.entry(from).or_default().push(to),
            Step::Run(site) if site.inst.op.is_pure() && site.inst.results.len() == 1 => {
                let carries = |&index: &usize| !gradsmith_partials::is_flat(site.inst.op, index);
                for index in (0..site.inst.args.len()).filter(carries) {
                    next.entry(scope.arg(site, index)).or_default().push(scope.result(site));
                }
            }
            Step::Run(_) => {}
        }
    }
    let mut pending: Vec<(Node, Site)> = sources.map(|site| (scope.result(site), site)).collect();
    let mut solved = FxHashMap::default();
    while let Some((node, source)) = pending.pop() {
        if activity.is_useful(node) && scope.types[node].is_float() && !solved.contains_key(&node) {
            solved.insert(node, source);
            pending.extend(next.get(&node).into_iter().flatten().map(|&user| (user, source)));
        }
    }
    solved
}

struct Order<'a> {
    scope: &'a Scope<'a>,
    pointers: &'a Pointers,
    /// In the order of the text.
    sites: &'a [Site<'a>],
    solved: &'a FxHashMap<Node, Site<'a>>,
    times: Timeline<'a>,
}

impl Order<'_> {
    fn stores_solved(&self, site: Site) -> bool {
        site.inst.op.is_store() && self.solved.contains_key(&self.scope.arg(site, 1))
    }

    /// Whether the next to touch what this store writes needs its value. A workspace that the solver shares with the
    /// residual is written again first, and so are the unknowns.
    fn is_read_back(&self, activity: &Activity, position: usize) -> bool {
        let Order { scope, pointers, sites, times, .. } = self;
        let (store, memory) = (sites[position].inst, &pointers.memory);
        let written = &pointers.footprint(store).writes;
        let cells: FxHashSet<CellId> =
            written.iter().flat_map(|&cell| memory.overlapping(cell, Access::FLOATS)).collect();
        let meets = |touched: &[CellId]| touched.iter().any(|cell| cells.contains(cell));
        let is_overwrite = |site: Site| {
            let is_write = site.inst.op.is_store() || scope.module.rule(site.inst.op).is_some();
            is_write && meets(&pointers.footprint(site.inst).writes) && !self.stores_solved(site)
        };
        let is_use = |site: Site| {
            meets(&pointers.footprint(site.inst).reads)
                && activity.carrier(scope, site).is_some_and(|node| activity.is_useful(node))
        };
        let first_touch = |run: &mut dyn Iterator<Item = &Site>| {
            run.copied().find(|&site| is_overwrite(site) || is_use(site)).map(|site| !is_overwrite(site))
        };
        let is_repeated = |site: &&Site| times.of(store).may_precede(times.of(site.inst));
        let is_output = |&cell: &CellId| {
            let function = &scope.module.declarations[scope.request.function];
            memory.origin(pointers.object_of(cell)) == Origin::Given { is_output: true }
                && !function.returned().is_some_and(Ty::is_float)
        };
        first_touch(&mut sites[position + 1..].iter()).unwrap_or_else(|| {
            written.iter().any(is_output)
                || first_touch(&mut sites[..position].iter().filter(is_repeated)) == Some(true)
        })
    }
}
