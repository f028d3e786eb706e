//! The survey: an inspector that finds the range of addresses under each name, and whether any two meet.
//!
//! Where it cannot compute an address, it looks only for a sign of an overlap, at the start of the array.

use gradsmith_analysis::Linear;
use gradsmith_ir::*;
use rustc_hash::FxHashMap;

use super::inspector::{Inspector, Known, Root, Sink, Touch};
use crate::context::{Context, OverlapCheck};

/// More ranges than these are sorted at run time.
const MOST_IN_PAIRS: usize = 5;
/// As `gradsmith::overlap::Objects` has it.
const IS_WRITE: u64 = 1 << 62;

/// The bounds so far, in locals, of what is read or written through one root. The lower is inverted, so that both
/// start at 0 and grow.
struct Range {
    root: Root,
    is_write: bool,
    bounds: [Value; 2],
}

impl Range {
    /// Gives the arguments of a `gradsmith::overlap::Range` before and after `is_by_name`, and starts anew.
    fn take(&self, b: &mut Builder) -> [[Value; 3]; 2] {
        let [low, high] = take_bounds(b, self.bounds);
        let Root { name, distances: [tangent, adjoint], .. } = self.root;
        [[low, high, b.bool(self.is_write)], [name, tangent, adjoint]]
    }
}

pub(super) fn new_bounds(b: &mut Builder) -> [Value; 2] {
    [(); 2].map(|()| b.value(Op::Local { zeroed: true }, &[], Ty::SIZE.pointer()))
}

pub(super) fn take_bounds(b: &mut Builder, bounds: [Value; 2]) -> [Value; 2] {
    let ([inverted, high], zero) = (bounds.map(|bound| b.load(bound)), b.int(Ty::SIZE, 0));
    bounds.into_iter().for_each(|bound| b.store(bound, zero));
    [b.with_number(BinaryOp::Xor, inverted, -1), high]
}

pub(super) fn grow(b: &mut Builder, bounds: [Value; 2], addresses: [Value; 2], bytes: Value) {
    let [low, high] = addresses.map(|address| b.convert(address, Ty::SIZE));
    let ends = [b.with_number(BinaryOp::Xor, low, -1), b.add(high, bytes)];
    for (bound, end) in bounds.into_iter().zip(ends) {
        let before = b.load(bound);
        let grows = b.compare(Comparison::Lt, before, end);
        let after = b.select(grows, end, before);
        b.store(bound, after);
    }
}

/// The first and the last of some accesses in one block that differ by constants.
struct Run {
    depth: usize,
    ends: [(i64, Touch); 2],
}

/// The depth, the pointer, the size, whether they write, and the terms of the address.
type RunKey = (usize, Value, Value, bool, Vec<(Value, i64)>);

#[derive(Default)]
pub(super) struct Survey {
    /// Shadows that overlap as their arguments do are not enough.
    is_by_name: bool,
    /// The ranges go to the tracker, and this is the site of the next.
    site: Option<usize>,
    skips_reads: bool,
    base_depth: usize,
    /// Some ranges have gone to the runtime's list.
    has_listed: bool,
    ranges: Vec<Range>,
    runs: Vec<Run>,
    run_of: FxHashMap<RunKey, usize>,
}

impl Survey {
    /// Gives whether the ranges that `inspect` reports may overlap.
    pub fn take<'a>(b: &mut Builder<'a>, inspect: impl FnOnce(&mut Builder<'a>, &mut Survey)) -> Value {
        let mut survey = Survey { base_depth: b.depth(), ..Survey::default() };
        inspect(b, &mut survey);
        let ranges = std::mem::take(&mut survey.ranges);
        if survey.has_listed || ranges.len() > MOST_IN_PAIRS {
            ranges.iter().for_each(|range| survey.list(b, range));
            return b.runtime("overlap::any_listed_meet", false, &[], Ty::BOOL).expect("it gives a truth");
        }
        let taken: Vec<[[Value; 3]; 2]> = ranges.iter().map(|range| range.take(b)).collect();
        let (mut any, is_by_name) = (b.bool(false), b.bool(survey.is_by_name));
        // A range may meet its own shadow too.
        for (index, [bounds, view]) in taken.iter().enumerate() {
            for other in &taken[index..] {
                let args = [&bounds[..], &[is_by_name], view, other.as_flattened()].concat();
                let meet = b.runtime("overlap::meet", false, &args, Ty::BOOL).expect("it gives a truth");
                any = b.binary(BinaryOp::Or, any, meet);
            }
        }
        any
    }

    /// Gives the tracker the ranges that `inspect` reports. The name of each root is its set of objects.
    pub fn track<'a>(
        b: &mut Builder<'a>,
        site: usize,
        has_reads: bool,
        inspect: impl FnOnce(&mut Builder<'a>, &mut Survey),
    ) {
        let mut survey =
            Survey { base_depth: b.depth(), site: Some(site), skips_reads: !has_reads, ..Survey::default() };
        inspect(b, &mut survey);
        std::mem::take(&mut survey.ranges).iter().for_each(|range| survey.list(b, range));
    }

    fn list(&mut self, b: &mut Builder, range: &Range) {
        if let Some(site) = self.site {
            self.site = Some(site + 1);
            let (bounds, Root { base, name, distances, .. }) = (take_bounds(b, range.bounds), range.root);
            return report(b, site, base, bounds, distances[0], name, range.is_write);
        }
        let ([bounds, view], is_by_name) = (range.take(b), b.bool(self.is_by_name));
        b.runtime("overlap::list", false, &[&bounds[..], &[is_by_name], &view].concat(), Ty::VOID);
        self.has_listed = true;
    }

    fn widen(&mut self, b: &mut Builder, [first, last]: [Touch; 2]) {
        let Touch { root, is_write, .. } = first;
        let known = self.ranges.iter().rposition(|range| range.root == root && range.is_write == is_write);
        let index = known.unwrap_or_else(|| {
            self.ranges.push(Range { root, is_write, bounds: new_bounds(b) });
            self.ranges.len() - 1
        });
        grow(b, self.ranges[index].bounds, [first.address, last.address], last.bytes);
    }
}

impl Sink for Survey {
    fn wants_only_bounds(&self) -> bool {
        true
    }

    fn touch(&mut self, b: &mut Builder, touch: Touch) {
        if self.skips_reads && !touch.is_write {
            return;
        }
        let (base, Linear { terms, constant }) = Linear::of_address(b, touch.address);
        let key = (b.depth(), base, touch.bytes, touch.is_write, terms.into_iter().collect());
        match self.run_of.get(&key).map(|&index| &mut self.runs[index].ends) {
            Some([first, last]) if first.1.root == touch.root => {
                if constant < first.0 {
                    *first = (constant, touch);
                } else if constant > last.0 {
                    *last = (constant, touch);
                }
            }
            _ => {
                self.run_of.insert(key, self.runs.len());
                self.runs.push(Run { depth: b.depth(), ends: [(constant, touch); 2] });
            }
        }
    }

    fn close(&mut self, b: &mut Builder) {
        let depth = b.depth();
        self.run_of.retain(|key, _| key.0 < depth);
        while let Some(run) = self.runs.pop_if(|run| run.depth == depth) {
            self.widen(b, run.ends.map(|(_, touch)| touch));
        }
        let ends_here = |range: &mut Range| range.root.depth == depth && depth > self.base_depth;
        for range in self.ranges.extract_if(.., ends_here).collect::<Vec<_>>() {
            self.list(b, &range);
        }
    }
}

/// Hands a range to the tracker.
pub(super) fn report(
    b: &mut Builder,
    site: usize,
    base: Value,
    [low, high]: [Value; 2],
    distance: Value,
    objects: Value,
    is_write: bool,
) {
    let (site, base) = (b.int(Ty::INT, site as i64), b.convert(base, Ty::SIZE));
    let objects = b.with_number(BinaryOp::Or, objects, if is_write { IS_WRITE as i64 } else { 0 });
    b.runtime("overlap::track", true, &[site, base, low, high, distance, objects], Ty::VOID);
}

fn has_threads(context: Context) -> bool {
    context.instances.functions.values().any(Function::is_parallel)
}

/// A function that gives whether the requested one must be monitored, unless it never must; and whether that may miss
/// an overlap that tracking would find. It takes each argument, and after it the distances to its tangents and its
/// adjoints.
pub(crate) fn of_request(context: Context) -> (Option<Function>, bool) {
    let Context { module, request, instances, facts, .. } = context;
    if context.overlap_check == OverlapCheck::Monitored
        || request.recipe.level() > 0
        || facts.overlaps.accesses.watched.is_empty()
    {
        return (None, false);
    }
    let (old, mut b) = (&instances.functions[instances.root], Builder::new(module));
    b.pos = Pos::at(module.declarations[request.function].at);
    let declared = module.declarations[request.function].all_parameters();
    let (mut params, mut args, mut references) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (&param, declared)) in old.body.params.iter().zip(declared).enumerate() {
        let own @ [value, tangent, adjoint] =
            [old.values.ty(param), Ty::SIZE, Ty::SIZE].map(|ty| b.values.add(ty, None));
        let name = b.int(Ty::SIZE, if request.parameters.contains(&index) { index as i64 + 1 } else { 0 });
        params.extend(own);
        args.push(Known::of(&b, value, name, [tangent, adjoint]));
        references.extend((declared.passing != Passing::Value).then_some(value));
    }
    let mut misses = false;
    let mut overlaps = Survey::take(&mut b, |b, survey| {
        survey.is_by_name = facts.overlaps.skips_shadows;
        let mut inspector = Inspector::new(context, b, survey);
        (inspector.is_of_request, inspector.references) = (true, references);
        inspector.body(instances, &facts.overlaps.accesses, &args);
        misses = inspector.finish().misses;
    });
    // One container under two names is a sign too, though its numbers could not be found.
    for &[one, other] in facts.overlaps.harmful_pairs.iter().filter(|_| misses) {
        let is_same = super::pointers::are_same(&mut b, params[3 * one], params[3 * other]);
        overlaps = b.binary(BinaryOp::Or, overlaps, is_same);
    }
    let survey = b.finish(old.name.clone(), old.origin, FunctionKind::Plain, params, vec![overlaps]);
    // Threads would have to take turns at the tracker.
    (Some(survey), misses && !has_threads(context))
}
