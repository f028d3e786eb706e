//! From one linked request to its code: from the cache if its fingerprint is known, or else by optimising,
//! differentiating and emitting.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use gradsmith_autodiff::differentiate;
use gradsmith_diagnostics::Error;
use gradsmith_emit::{Code, write_code};
use gradsmith_frontend::{Linked, LowerOptions, lower};
use gradsmith_ir::{ArgumentList, Declaration, Diagnostic, Location, Memo, Missing, Parameter, Program, Ty};
use gradsmith_optimize::{optimize_program, prepare_for_compiler};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::cache::{Cache, Digest, digest_with};
use crate::parse::Precision;

pub(crate) const DERIVATIVE: &str = "derivative";

#[derive(Serialize, Deserialize)]
pub(crate) struct Derivation {
    pub code: Code,
    /// What it keeps for the reverse sweep, in words.
    pub stores: Vec<String>,
    pub warnings: Vec<Diagnostic>,
    /// If the code or a warning names lines: a digest of those that it was made with.
    lines: Option<Digest>,
}

#[derive(Clone, Serialize, Deserialize)]
enum Known {
    Derived(Arc<Derivation>),
    /// With the symbols that its errors miss. The errors are found anew, as they hold positions.
    Refused(BTreeSet<String>),
}

pub(crate) struct Answer {
    pub derivation: Arc<Derivation>,
    /// The sources that it reaches; the first is the requester.
    pub sources: Vec<usize>,
    /// The functions that it reaches in each of those, by their indexes in its tree.
    pub reached: Vec<(usize, usize)>,
    pub weak_symbols: Vec<String>,
    pub written: ArgumentList,
    /// It may be out of date, if the source was not parsed in this pass.
    pub at: Location,
    pub fingerprint: Digest,
    /// A digest of the code of each of the user's functions, by its source and name.
    pub functions: BTreeMap<(usize, String), Digest>,
    /// Its IR as text, if the options ask for that.
    pub listing: Option<String>,
}

pub(crate) enum Attempt {
    Answered(Box<Answer>),
    NeedsDefinitions(BTreeSet<String>),
    NeedsPositions(Precision),
    Refused(Vec<Diagnostic>),
}

pub(crate) struct Deriver<'a> {
    cache: &'a Cache,
    /// Requests with one fingerprint take turns, so that only the first is derived.
    known: Mutex<FxHashMap<Digest, Arc<Mutex<Option<Known>>>>>,
    /// What requests share of the work on a function that they all reach.
    memo: Arc<Memo>,
    /// The fingerprints that have been derived anew.
    pub derived: Mutex<BTreeSet<Digest>>,
}

impl<'a> Deriver<'a> {
    pub fn new(cache: &'a Cache) -> Self {
        Self { cache, known: Mutex::default(), memo: Arc::default(), derived: Mutex::default() }
    }

    /// `precision` is that of the least precise tree, and `searched` has the symbols that it is no use asking for.
    /// A request that `is_alone` in its pass keeps nothing for others.
    pub fn attempt(
        &self,
        linked: &Linked,
        options: LowerOptions,
        precision: Precision,
        searched: &BTreeSet<String>,
        is_alone: bool,
    ) -> Result<Attempt, Error> {
        let refuse = |errors| match precision {
            Precision::Columns => Attempt::Refused(errors),
            _ => Attempt::NeedsPositions(Precision::Columns),
        };
        if let Some(excess) = linked.excess() {
            return Ok(refuse(vec![excess]));
        }
        let mut program = match lower(linked, options) {
            Ok(program) => program,
            Err(error) => return Ok(refuse(vec![*error])),
        };
        program.module.memo = (!is_alone).then(|| Arc::clone(&self.memo));
        let fingerprint = digest_with(|hasher| program.hash_structure(hasher));
        let lines = digest_with(|hasher| program.hash_lines(hasher));
        let (written, functions) = (program.request.written.clone(), own_code(&program, linked));

        let at = program.module.location(program.request.at);

        let slot = Arc::clone(self.known.lock().unwrap().entry(fingerprint).or_default());
        let mut slot = slot.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        let suspects = undefined_with_pointers(&program);
        let unsearched = |missed: BTreeSet<String>| {
            [missed, suspects.clone()].into_iter().find(|symbols| !symbols.is_subset(searched))
        };
        let derivation = match slot.clone().or_else(|| self.cache.load(fingerprint, DERIVATIVE)) {
            Some(Known::Derived(known)) if known.lines.is_none_or(|known| known == lines) => known,
            known => {
                if let Some(Known::Refused(missed)) = known
                    && let Some(symbols) = unsearched(missed)
                {
                    return Ok(Attempt::NeedsDefinitions(symbols));
                }
                let derived = derive(program, lines).map(Arc::new);
                let missed = |errors: &[Diagnostic]| {
                    errors.iter().filter_map(|error| error.undefined().cloned()).collect::<BTreeSet<_>>()
                };
                let known = derived.as_ref().map_or_else(
                    |errors| Known::Refused(missed(errors)),
                    |new| Known::Derived(Arc::clone(new)),
                );
                self.cache.store(fingerprint, DERIVATIVE, slot.insert(known))?;
                match derived {
                    Ok(derivation) => {
                        self.derived.lock().unwrap().insert(fingerprint);
                        derivation
                    }
                    Err(errors) => {
                        let symbols = unsearched(missed(&errors));
                        return Ok(symbols.map_or_else(|| refuse(errors), Attempt::NeedsDefinitions));
                    }
                }
            }
        };
        if derivation.lines.is_some() && precision < Precision::Lines {
            return Ok(Attempt::NeedsPositions(Precision::Lines));
        }
        Ok(Attempt::Answered(Box::new(Answer {
            derivation,
            sources: linked.keys.clone(),
            reached: linked.reached().collect(),
            weak_symbols: linked.weak_symbols().map(str::to_owned).collect(),
            written,
            at,
            fingerprint,
            functions,
            listing: None,
        })))
    }
}

/// Such a function may keep or hand out any address, so it can cause errors that do not name it.
fn undefined_with_pointers(program: &Program) -> BTreeSet<String> {
    let takes_pointer =
        |parameter: &Parameter| parameter.ty.is_pointer() && parameter.ty.innermost() != Ty::CHAR;
    let is_suspect = |own: &&Declaration| {
        matches!(own.body, Err(Missing::Definition))
            && !own.standard
            && own.all_parameters().iter().chain([&own.result]).any(takes_pointer)
    };
    program.module.declarations.values().filter(is_suspect).filter_map(|own| own.symbol.clone()).collect()
}

pub(crate) fn derive(mut program: Program, lines: Digest) -> Result<Derivation, Vec<Diagnostic>> {
    optimize_program(&mut program);
    let mut derivative = differentiate(&mut program)?;
    prepare_for_compiler(
        &program.module,
        &mut derivative.functions,
        derivative.entry,
        &program.request.recipe,
    );
    derivative.finish_entry(&program.module, &program.request);
    let code = write_code(
        &program.module,
        &program.request,
        derivative.functions,
        &derivative.roles,
        derivative.entry,
    );
    Ok(Derivation {
        lines: (code.names_lines || !derivative.warnings.is_empty()).then_some(lines),
        code,
        stores: derivative.stores,
        warnings: derivative.warnings,
    })
}

fn own_code(program: &Program, linked: &Linked) -> BTreeMap<(usize, String), Digest> {
    let mut digests = BTreeMap::new();
    for function in program.functions.values() {
        let declaration = &program.module.declarations[function.origin];
        if !declaration.system {
            // Overloads and instances share a name.
            let sum: &mut Digest = digests
                .entry((linked.defining_key(function.origin), declaration.qualified_name.clone()))
                .or_default();
            *sum = sum.wrapping_add(digest_with(|hasher| function.hash_own_code(&program.module, hasher)));
        }
    }
    digests
}
