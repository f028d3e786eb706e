//! Turns a reason not to derive into an error at the user's own line.

use gradsmith_ir::*;

/// Where the exporter says that they are.
const STAND_INS: &str = "/gradsmith/stand_ins/";

pub struct Refusal {
    pos: Pos,
    /// Where in a callee with no IR the cause lies.
    inside: Option<(DeclId, SpotId)>,
    message: String,
    help: String,
    remedy: Option<Remedy>,
    note: Option<(SpotId, &'static str)>,
}

impl Refusal {
    pub fn new(pos: Pos, message: impl Into<String>, help: &str) -> Refusal {
        Refusal { pos, inside: None, message: message.into(), help: help.into(), remedy: None, note: None }
    }

    /// The definition of this symbol, if a source has one, may lift it.
    pub fn unless_defined(self, undefined: Option<String>) -> Refusal {
        Refusal { remedy: undefined.map(Remedy::Definition), ..self }
    }

    pub fn unless_tabled(self) -> Refusal {
        Refusal { remedy: Some(Remedy::Table), ..self }
    }

    /// `chain` leads from the requested function to the one that holds the position.
    pub fn diagnostic(self, module: &Module, request: &Request, chain: &[(DeclId, Pos)]) -> Diagnostic {
        let mut calls = Vec::new();
        for (callee, call) in chain {
            calls.extend(call.calls().chain([(*callee, call.spot)]));
        }
        calls.extend(self.pos.calls());
        let mut spot = self.pos.spot;
        if let Some((callee, cause)) = self.inside {
            calls.extend((spot != request.at).then_some((callee, spot)));
            spot = cause;
        }
        let name = |id: DeclId| &module.declarations[id].qualified_name;
        let (mut message, mut in_library) = (self.message, None);
        if module.is_system(spot) {
            // Our own stand-ins are no place for the user to look.
            let places = calls.iter().map(|&(_, call)| call).chain([spot]);
            in_library = places
                .rev()
                .take_while(|&own| module.is_system(own))
                .find(|&own| !module.location(own).file.starts_with(STAND_INS));
            let user_call = calls.iter().rposition(|&(_, call)| !module.is_system(call));
            let (callee, call) = user_call.map_or((request.function, request.at), |at| calls[at]);
            calls.truncate(user_call.unwrap_or(0));
            (spot, message) = (call, format!("in `{}`: {message}", name(callee)));
        }

        let note = |spot, message| Note { location: module.location(spot), message };
        let user_calls = calls.iter().rev().filter(|&&(_, call)| !module.is_system(call));
        let mut notes: Vec<Note> = user_calls
            .map(|&(callee, call)| note(call, format!("`{}` is called here", name(callee))))
            .collect();
        let first =
            self.note.into_iter().chain(in_library.map(|at| (at, "the cause is here, in the library")));
        notes.splice(0..0, first.map(|(at, message)| note(at, message.into())));
        if spot != request.at {
            notes.push(note(
                request.at,
                format!("the derivative of `{}` is requested here", name(request.function)),
            ));
        }
        Diagnostic { location: module.location(spot), message, notes, help: self.help, remedy: self.remedy }
    }
}

/// For a call at `pos` that a derivative has to pass, to a function with no IR.
pub fn without_body(module: &Module, callee: DeclId, pos: Pos, is_virtual: bool) -> Refusal {
    let declaration = &module.declarations[callee];
    let name = &declaration.qualified_name;
    let (message, help) = match &declaration.body {
        Err(Missing::Construct { what, at }) if !is_virtual => {
            let help = if what.contains("OpenMP") {
                "use `for`, `single`, `critical`, `atomic` and `barrier`, with variables declared in the region".into()
            } else if what == Missing::UNSEEN_MARK {
                "put the mark in a header that both sources include, after `clad/Differentiator/Differentiator.h`".into()
            } else if declaration.system {
                "compute this without that part of the library, or write a custom derivative; if it passes on no derivative, as logging does, call it from a function marked `CLAD_NONDIFFERENTIABLE`".into()
            } else {
                format!(
                    "write `{}` without it, or move that part to a function that touches no differentiated value",
                    declaration.name
                )
            };
            return Refusal {
                pos,
                inside: Some((callee, *at)),
                message: format!("cannot differentiate {what}"),
                help,
                remedy: None,
                note: None,
            };
        }
        _ if is_virtual => (
            format!(
                "cannot differentiate the virtual call of `{name}`, as no class that overrides it is known"
            ),
            "give gradsmith the sources that define such classes",
        ),
        Err(Missing::UnusableRule { problem, help, at }) => {
            let note = at.map(|at| (at, "a rule of that name is declared here"));
            return Refusal { note, ..Refusal::new(pos, problem, help) };
        }
        Err(Missing::Target { .. }) if module.is_standard(declaration.at) => (
            "cannot differentiate through a callable that was stored outside the differentiated code".into(),
            "fill it in the source that makes the request, with a function, an object of a named class, or a lambda of a function's own, where no other source has a function of that name; or make the function a template over the callable",
        ),
        Err(Missing::Target { .. }) => (
            "cannot differentiate this call, as no function that it may lead to is known".into(),
            "take the address of a named function in the source that makes the request or the call",
        ),
        Err(Missing::Choice(sources)) => (
            format!("`{name}` is defined in more than one source: {}", sources.join(", ")),
            "name only the sources of one program, or give each program a folder of its own",
        ),
        _ if name.starts_with("clad::CladFunction") => (
            "cannot differentiate this nested request".into(),
            "take its containers by reference, and list no map, list or deque",
        ),
        _ if name.starts_with("MPI_") => (
            format!("no derivative is known for this call of `{name}`, which may move differentiated values"),
            "docs/reference/mpi.md lists the calls that have one; their buffers must be pointers to `float` or `double` where the call is written, and the source must be C++",
        ),
        _ if declaration.standard => (
            format!("no derivative is known for `{name}`, which may read or write differentiated values"),
            "compute this with other functions, or keep differentiated values out of its reach",
        ),
        _ if declaration.symbol.as_deref().is_some_and(gradsmith_ir::is_named_as_blas) => (
            format!("cannot differentiate through `{name}`, as no source defines it"),
            "docs/reference/linear-algebra.md lists the routines of BLAS and LAPACK that have rules, which must be declared with 32-bit integers; for another, write a custom rule with `GRADSMITH_LENGTHS`, or give gradsmith the C or C++ source that defines it (in CMake, call add_gradients on its target)",
        ),
        _ => (
            format!("cannot differentiate through `{name}`, as no source defines it"),
            "give gradsmith the source that defines it (in CMake, call add_gradients on its target); a function with no definition is taken to read and write all that its arguments reach, and every mutable global, unless it is marked `CLAD_NONDIFFERENTIABLE` or `__attribute__((const))`",
        ),
    };
    Refusal::new(pos, message, help).unless_defined(undefined_symbol(declaration).filter(|_| !is_virtual))
}

pub fn undefined_symbol(declaration: &Declaration) -> Option<String> {
    declaration.symbol.clone().filter(|_| matches!(declaration.body, Err(Missing::Definition)))
}
