//! The survey: an inspector that finds the range of addresses under each name, and whether any two meet.
//!
//! Where an index depends on the numbers, only the start of its array is known ahead. The forward sweep then *tracks*
//! the bounds of that access, and ends with a second survey.

use gradsmith_ir::*;
use gradsmith_optimize::Linear;
use rustc_hash::{FxHashMap, FxHashSet};

use super::inspector::{Inspector, Known, Root, Sink, Touch, Trackable};
use crate::Context;
use crate::analysis::InstKey;
use crate::sweep::Sweep;

/// More ranges than these are sorted at run time.
const MOST_IN_PAIRS: usize = 5;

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
        let ([inverted, high], zero) = (self.bounds.map(|bound| b.load(bound)), b.int(Ty::SIZE, 0));
        self.bounds.into_iter().for_each(|bound| b.store(bound, zero));
        let Root { name, distances: [tangent, adjoint], .. } = self.root;
        [[b.with_number(BinaryOp::Xor, inverted, -1), high, b.bool(self.is_write)], [name, tangent, adjoint]]
    }
}

fn new_bounds(b: &mut Builder) -> [Value; 2] {
    [(); 2].map(|()| b.value(Op::Local { zeroed: true }, &[], Ty::SIZE.pointer()))
}

fn grow(b: &mut Builder, bounds: [Value; 2], addresses: [Value; 2], bytes: Value) {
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

    fn list(&mut self, b: &mut Builder, range: &Range) {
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

/// What a survey of the requested function could not see.
#[derive(Default)]
struct Findings {
    misses: bool,
    trackable: Vec<Trackable>,
}

/// `params` has each argument, and after it the distances to its tangents and its adjoints. `tracked` has the bounds
/// that the forward sweep has found, if this comes after it.
fn survey_root<'a>(
    context: Context<'a>,
    b: &mut Builder<'a>,
    params: &[[Value; 3]],
    tracked: Option<&FxHashMap<InstKey, [Value; 2]>>,
) -> (Value, Findings) {
    let Context { module, request, instances, facts, .. } = context;
    let declared = module.declarations[request.function].all_parameters();
    let (mut args, mut references, mut findings) = (Vec::new(), Vec::new(), Findings::default());
    for (index, (&[value, tangent, adjoint], declared)) in params.iter().zip(declared).enumerate() {
        let name = b.int(Ty::SIZE, if request.parameters.contains(&index) { index as i64 + 1 } else { 0 });
        args.push(Known::of(b, value, name, [tangent, adjoint]));
        references.extend((declared.passing != Passing::Value).then_some(value));
    }
    let overlaps = Survey::take(b, |b, survey| {
        survey.is_by_name = facts.overlaps.skips_shadows;
        let mut inspector = Inspector::new(context, b, survey);
        (inspector.names_members, inspector.references) = (true, references);
        (inspector.may_track, inspector.skips_trackable) = (!has_threads(context), tracked.is_some());
        inspector.body(instances, &facts.overlaps.accesses, &args);
        findings.trackable = std::mem::take(&mut inspector.trackable);
        findings.misses = inspector.finish().misses;
        for &Trackable { key, root, is_write, .. } in &findings.trackable {
            let bounds = tracked.and_then(|tracked| tracked.get(&key));
            survey.ranges.extend(bounds.map(|&bounds| Range { root, is_write, bounds }));
        }
    });
    (overlaps, findings)
}

fn has_threads(context: Context) -> bool {
    context.instances.functions.values().any(Function::is_parallel)
}

/// A function that gives whether the requested one must be monitored, unless it never must; and the accesses to track.
/// The first takes each argument, and after it the distances to its tangents and its adjoints.
pub(crate) fn of_request(context: Context) -> (Option<Function>, FxHashSet<InstKey>) {
    let Context { module, request, instances, facts, .. } = context;
    if context.is_monitored || request.recipe.level() > 0 || facts.overlaps.accesses.watched.is_empty() {
        return Default::default();
    }
    let (old, mut b) = (&instances.functions[instances.root], Builder::new(module));
    b.pos = Pos::at(module.declarations[request.function].at);
    let declare =
        |&param: &Value| [old.values.ty(param), Ty::SIZE, Ty::SIZE].map(|ty| b.values.add(ty, None));
    let params: Vec<[Value; 3]> = old.body.params.iter().map(declare).collect();
    let (mut overlaps, Findings { misses, mut trackable }) = survey_root(context, &mut b, &params, None);
    // Threads take turns at the monitor, which is too slow for calls that show no sign of an overlap.
    if misses && !has_threads(context) {
        b.insts_at(0).clear();
        overlaps = b.bool(true);
    }
    if misses || !trackable.iter().any(|access| access.is_unknown) {
        trackable.clear();
    }
    let survey = b.finish(old.name.clone(), old.origin, params.concat(), vec![overlaps]);
    (Some(survey), trackable.iter().map(|access| access.key).collect())
}

impl Sweep<'_> {
    pub(crate) fn track(&mut self, access: &Inst) {
        let (address, b) = (self.get(access.args[0]), &mut self.b);
        let bounds = *self.tracked.entry(InstKey::of(access)).or_insert_with(|| new_bounds(b));
        let bytes = b.int(Ty::SIZE, b.types().size(b.ty(address).pointee()) as i64);
        grow(b, bounds, [address; 2], bytes);
    }

    /// Ends the forward sweep. It is too late to tell whether an overlap that shows only now has done harm.
    pub(crate) fn survey_tracked(&mut self) {
        if self.tracked.is_empty() {
            return;
        }
        let (old, zero) = (self.map.old, self.b.int(Ty::SIZE, 0));
        let with_distances = |&param: &Value| match (self.get(param), self.distance_to_shadow(param)) {
            (value, distance) if self.is_forward_mode() => [value, distance, zero],
            (value, distance) => [value, zero, distance],
        };
        let params: Vec<[Value; 3]> = old.body.params.iter().map(with_distances).collect();
        let declaration = &self.context.module.declarations[self.context.request.function];
        self.b.pos = Pos::at(declaration.at);
        let (overlaps, _) = survey_root(self.context, &mut self.b, &params, Some(&self.tracked));
        let reason = format!(
            "the derivative of `{}` may be wrong, as it has written to an array that overlaps another; pass separate arrays",
            declaration.name
        );
        self.b.when(overlaps, |b| b.fail(&reason));
    }
}
