//! Runs parses and derivations as their needs become known, as many at once as there are workers.
//!
//! A request waits for the sources that define its callees, and those are found only by parsing its own. What
//! comes out depends on the files alone, and not on the order in which tasks end.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::{Arc, mpsc};

use gradsmith_diagnostics::Problem;
use gradsmith_frontend::{Finder, Found, Linked, LowerOptions, Reference, Strength, Tree, link};
use gradsmith_sources::Definitions;
use rustc_hash::FxHashMap;

use crate::cache::Digest;
use crate::derive::{Answer, Attempt, Deriver};
use crate::guard::catch_panic;
use crate::listing::with_listing;
use crate::parse::{Demand, Parsed, Precision};
use crate::pass::Pass;
use crate::progress::Progress;

/// A source, and the number of a request in it.
type JobId = (usize, usize);

#[derive(Default)]
pub(crate) struct Outcome {
    pub answers: BTreeMap<JobId, Answer>,
    pub trees: BTreeMap<usize, Parsed>,
    /// The sources that have errors, or whose requests do.
    pub failed: BTreeSet<usize>,
    pub problems: BTreeMap<JobId, Vec<Problem>>,
    pub parsed_by_clang: BTreeSet<usize>,
    /// The fingerprints that have been derived anew.
    pub derived: BTreeSet<Digest>,
}

#[derive(Default)]
struct Job {
    /// The symbols that a refusal has shown to be needed.
    needed: BTreeSet<String>,
    /// What it needs of each tree.
    precision: Precision,
    waiting_for: BTreeSet<usize>,
}

enum Task {
    Parse(usize),
    /// With the precision of the least precise tree.
    Derive(JobId, Box<Linked>, Precision),
}

enum Event {
    Parsed { source: usize, by_clang: bool, result: Result<Parsed, Problem> },
    Attempted(JobId, Result<Attempt, Problem>),
}

struct Scheduler<'a> {
    pass: &'a Pass<'a>,
    definitions: Option<Definitions<'a>>,
    /// By name, and whether a weak definition has it.
    possible_definers: FxHashMap<(String, bool), [Vec<usize>; 2]>,
    /// By requester and name.
    overriders: FxHashMap<(usize, String), Vec<usize>>,
    queue: VecDeque<Task>,
    demands: FxHashMap<usize, Demand>,
    /// Queued or running.
    parsing: BTreeSet<usize>,
    broken: BTreeSet<usize>,
    jobs: BTreeMap<JobId, Job>,
    outcome: Outcome,
}

pub(crate) fn run(pass: &Pass) -> Outcome {
    let mut scheduler = Scheduler {
        pass,
        definitions: None,
        possible_definers: FxHashMap::default(),
        overriders: FxHashMap::default(),
        queue: VecDeque::new(),
        demands: FxHashMap::default(),
        parsing: BTreeSet::new(),
        broken: BTreeSet::new(),
        jobs: BTreeMap::new(),
        outcome: Outcome::default(),
    };
    (0..pass.scanned.len())
        .filter(|&source| pass.scanned[source].may_request)
        .for_each(|source| scheduler.queue_parse(source));

    let (workers, deriver) = (&pass.project.workers, &Deriver::new(&pass.cache));
    let (sender, events) = mpsc::channel();
    let (mut running, mut done) = (0, 0);
    workers.in_place_scope(|scope| {
        loop {
            // Tasks start only when a worker is free, so that a parse serves all the demands made until then.
            while running < workers.current_num_threads()
                && let Some(task) = scheduler.queue.pop_front()
            {
                let (work, sender) = (scheduler.prepare(task, deriver), sender.clone());
                scope.spawn(move |_| _ = sender.send(work()));
                running += 1;
            }
            if running == 0 {
                return;
            }
            (pass.observer)(Progress {
                activity: "generating",
                done,
                known: done + running + scheduler.queue.len(),
            });
            scheduler.handle(events.recv().expect("we hold a sender"));
            (running, done) = (running - 1, done + 1);
        }
    });
    let derived = deriver.derived.lock().unwrap().clone();
    Outcome { derived, ..scheduler.outcome }
}

impl<'a> Scheduler<'a> {
    fn queue_parse(&mut self, source: usize) {
        if self.parsing.insert(source) {
            self.queue.push_back(Task::Parse(source));
        }
    }

    fn prepare(&self, task: Task, deriver: &'a Deriver) -> Box<dyn FnOnce() -> Event + Send + 'a> {
        let pass = self.pass;
        let crashed =
            move |source: usize, panic: String| Problem::internal(&pass.sources.list[source].path, &panic);
        match task {
            Task::Parse(source) => {
                let demand = self.demands.get(&source).cloned().unwrap_or_default();
                Box::new(move || {
                    let mut by_clang = false;
                    let result =
                        catch_panic(|| pass.parse_with_requests(source, &demand, || by_clang = true));
                    Event::Parsed {
                        source,
                        by_clang,
                        result: result.unwrap_or_else(|panic| Err(crashed(source, panic))),
                    }
                })
            }
            Task::Derive(id, linked, precision) => {
                let needed = self.jobs[&id].needed.clone();
                let numerical =
                    if pass.project.options.numerical_fallback { needed.clone() } else { BTreeSet::new() };
                let is_alone = self.jobs.len() == 1 && self.parsing.is_empty();
                Box::new(move || {
                    let options = LowerOptions { numerical: &numerical, tuning: pass.project.options.tuning };
                    let result = catch_panic(|| {
                        let attempt = deriver.attempt(&linked, options, precision, &needed, is_alone)?;
                        Ok(with_listing(attempt, &linked, options, pass.project.options.listed_stage))
                    });
                    Event::Attempted(id, result.unwrap_or_else(|panic| Err(crashed(id.0, panic))))
                })
            }
        }
    }

    fn handle(&mut self, event: Event) {
        match event {
            Event::Parsed { source, by_clang, result } => {
                self.parsing.remove(&source);
                self.outcome.parsed_by_clang.extend(by_clang.then_some(source));
                let mut ready = Vec::new();
                match result {
                    Ok(parsed) => {
                        let requests = (0..parsed.tree.requests().len()).map(|number| (source, number));
                        ready.extend(requests.filter(|id| !self.jobs.contains_key(id)));
                        self.jobs.extend(ready.iter().map(|&id| (id, Job::default())));
                        self.outcome.trees.insert(source, parsed);
                    }
                    Err(problem) => {
                        self.broken.insert(source);
                        self.fail((source, 0), vec![problem]);
                    }
                }
                let is_released =
                    |job: &mut Job| job.waiting_for.remove(&source) && job.waiting_for.is_empty();
                ready.extend(self.jobs.iter_mut().filter_map(|(&id, job)| is_released(job).then_some(id)));
                ready.into_iter().for_each(|id| self.advance(id));
            }
            Event::Attempted(id, Ok(Attempt::Answered(answer))) => {
                _ = self.outcome.answers.insert(id, *answer)
            }
            Event::Attempted(id, Ok(Attempt::NeedsDefinitions(symbols))) => {
                self.job(id).needed.extend(symbols);
                self.advance(id);
            }
            Event::Attempted(id, Ok(Attempt::NeedsPositions(precision))) => {
                self.job(id).precision = precision;
                self.advance(id);
            }
            Event::Attempted(id, Ok(Attempt::Refused(mut errors))) => {
                errors.sort();
                // A missing definition is often the cause of the others.
                errors.sort_by_key(|error| error.undefined().is_none());
                self.fail(id, errors.iter().map(Problem::from_diagnostic).collect());
            }
            Event::Attempted(id, Err(problem)) => self.fail(id, vec![problem]),
        }
    }

    fn job(&mut self, id: JobId) -> &mut Job {
        self.jobs.get_mut(&id).expect("it has been started")
    }

    fn fail(&mut self, id: JobId, problems: Vec<Problem>) {
        self.outcome.failed.insert(id.0);
        self.outcome.problems.entry(id).or_default().extend(problems);
    }

    /// The tree, if it is at hand. Otherwise the job waits for it.
    fn demand(&mut self, id: JobId, source: usize, symbol: Option<&str>) -> Option<Parsed> {
        let demand = Demand {
            symbols: symbol.into_iter().map(str::to_owned).collect(),
            precision: self.jobs[&id].precision,
            ..Demand::default()
        };
        if let Some(parsed) = self.outcome.trees.get(&source).filter(|parsed| parsed.meets(&demand)) {
            return Some(parsed.clone());
        }
        self.job(id).waiting_for.insert(source);
        if !self.broken.contains(&source) {
            let all = self.demands.entry(source).or_default();
            all.symbols.extend(demand.symbols);
            all.precision = all.precision.max(demand.precision);
            self.queue_parse(source);
        }
        None
    }

    fn advance(&mut self, id: JobId) {
        let linked = self.demand(id, id.0, None).and_then(|Parsed { tree, .. }| {
            let request = *tree.requests().get(id.1)?;
            Some(link(id.0, tree, request, &mut Search { scheduler: self, id }))
        });
        let waiting_for = &self.jobs[&id].waiting_for;
        if !waiting_for.is_disjoint(&self.broken) {
            self.outcome.failed.insert(id.0);
        } else if let Some(linked) = linked.filter(|_| waiting_for.is_empty()) {
            let precisions = linked.keys.iter().map(|source| self.outcome.trees[source].precision);
            let precision = precisions.min().unwrap_or_default();
            let doubt = |(source, function)| self.outcome.trees[&source].basis.doubts.get(&function).cloned();
            let doubt = linked.reached().find_map(doubt);
            let attempt = match doubt {
                None => return self.queue.push_back(Task::Derive(id, Box::new(linked), precision)),
                Some(doubt) if precision == Precision::Columns => Attempt::Refused(vec![doubt]),
                Some(_) => Attempt::NeedsPositions(Precision::Columns),
            };
            self.handle(Event::Attempted(id, Ok(attempt)));
        }
    }

    fn find(&mut self, id: JobId, reference: &Reference) -> Found {
        let (pass, is_needed) = (self.pass, self.jobs[&id].needed.contains(reference.symbol));
        if !(is_needed || reference.is_promising) || pass.sources.list.len() == 1 {
            return Found::Nothing;
        }
        let workers = &pass.project.workers;
        let definitions =
            self.definitions.get_or_insert_with(|| workers.install(|| Definitions::index(pass.inventory())));
        let likely = definitions.likely(reference);
        let ranked = definitions.ranked(id.0, likely.iter().copied());
        // A definition that a macro hides may also override a weak one.
        let is_open = |found: &Found| match found {
            Found::Nothing => is_needed || reference.is_weak,
            Found::Definition { tree, .. } => {
                tree.definition(reference.symbol).is_some_and(|own| own.strength == Strength::Weak)
            }
            Found::Several(_) => false,
        };
        let mut found = self.choose(id, reference, ranked);
        for circle in 0..2 {
            if !found.as_ref().is_some_and(is_open) {
                break;
            }
            let definitions = self.definitions.as_ref().expect("they have been indexed");
            let is_weak = reference.is_weak || matches!(found, Some(Found::Definition { .. }));
            let possible = self.possible_definers.entry((reference.name.to_owned(), is_weak));
            let possible = possible.or_insert_with(|| definitions.possible(reference, is_weak));
            let ranked = definitions.ranked(id.0, possible[circle].iter().chain(&likely).copied());
            found = self.choose(id, reference, ranked);
        }
        found.unwrap_or(Found::Nothing)
    }

    /// None if the job has to wait.
    fn choose(&mut self, id: JobId, reference: &Reference, groups: Vec<Vec<usize>>) -> Option<Found> {
        let mut found: Vec<(Strength, usize, usize, Parsed)> = Vec::new();
        let is_program = self.outcome.trees[&id.0].basis.defines_main;
        let mut unseen: usize = groups.iter().map(Vec::len).sum();
        for (rank, group) in groups.into_iter().enumerate() {
            unseen -= group.len();
            let trees: Vec<_> =
                group.iter().map(|&source| self.demand(id, source, Some(reference.symbol))).collect();
            for (source, parsed) in group.into_iter().zip(trees.into_iter().collect::<Option<Vec<_>>>()?) {
                // The scan could not tell whether its `main` is compiled.
                if is_program && parsed.basis.defines_main && source != id.0 {
                    continue;
                }
                let strength = parsed.tree.definition(reference.symbol).map(|definition| definition.strength);
                found.extend(strength.map(|strength| (strength, rank, source, parsed)));
            }
            if found.iter().any(|&(strength, ..)| strength != Strength::Weak) {
                break;
            }
        }
        found.sort_by_key(|&(strength, rank, source, _)| (strength, rank, source));
        let Some(&(strength, rank, key, ref parsed)) = found.first() else { return Some(Found::Nothing) };
        let equals: Vec<usize> = found
            .iter()
            .filter(|other| (other.0, other.1) == (strength, rank))
            .map(|other| other.2)
            .collect();
        if equals.len() > 1 && strength != Strength::Repeatable {
            let name = |&source: &usize| self.pass.sources.list[source].path.display().to_string();
            return Some(Found::Several(equals.iter().map(name).collect()));
        }
        let function = parsed.tree.definition(reference.symbol).and_then(|definition| definition.function)?;
        Some(Found::Definition { key, tree: parsed.tree.clone(), function, has_rivals: unseen > 0 })
    }
}

struct Search<'s, 'a> {
    scheduler: &'s mut Scheduler<'a>,
    id: JobId,
}

impl Finder for Search<'_, '_> {
    fn definition(&mut self, reference: &Reference) -> Found {
        self.scheduler.find(self.id, reference)
    }

    fn overriders(&mut self, reference: &Reference, linked: &[usize]) -> Vec<(usize, Arc<Tree>)> {
        let (pass, requester, scheduler) = (self.scheduler.pass, self.id.0, &mut *self.scheduler);
        let mut sources = linked.to_vec();
        if reference.is_promising && pass.sources.list.len() > 1 {
            let definitions = scheduler
                .definitions
                .get_or_insert_with(|| pass.project.workers.install(|| Definitions::index(pass.inventory())));
            let others = scheduler.overriders.entry((requester, reference.name.to_owned()));
            let others = others.or_insert_with(|| definitions.possible_overriders(requester, reference));
            sources.extend(others.iter().filter(|other| !linked.contains(other)));
        }
        let trees = sources
            .into_iter()
            .map(|source| Some((source, scheduler.demand(self.id, source, Some(reference.symbol))?.tree)));
        trees.flatten().collect()
    }
}
