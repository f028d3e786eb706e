//! The runtime headers as they are written to an output folder: out of reach of the user's macros.
//!
//! A source may define `N`, `T` or `max` before it includes them. So each header sets aside every macro that has the
//! name of one of the runtime's identifiers, and brings it back at its end.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use gradsmith_emit::{RUNTIME_HEADERS, is_keyword};
use gradsmith_scan::{identifiers, macro_names};

use crate::cache::{Digest, digest};

pub(crate) const HEADER_MARKER: &str = "// A runtime header of gradsmith. Edits will be overwritten.\n";

const HIDE: &str = "gradsmith/hide_macros.h";
const RESTORE: &str = "gradsmith/restore_macros.h";
/// It is defined while one of the headers is being read, so that only the outermost does the work.
const INSIDE: &str = "GRADSMITH_MACROS_ARE_HIDDEN";
/// Without it, they are system headers, whose warnings are not the user's. The exporter and our own tests define it.
const SHOWS_WARNINGS: &str = "GRADSMITH_SHOW_WARNINGS";

/// The libraries and the compiler may define these, and the runtime then means their macros.
const LIBRARY_MACROS: &[&str] = &[
    "EFAULT",
    "EINTR",
    "EOF",
    "INFINITY",
    "NAN",
    "NULL",
    "alloca",
    "assert",
    "blockDim",
    "blockIdx",
    "defined",
    "errno",
    "gridDim",
    "offsetof",
    "setjmp",
    "stderr",
    "stdin",
    "stdout",
    "threadIdx",
    "warpSize",
];
const LIBRARY_PREFIXES: &[&str] = &["_", "SYS_", "cuda", "omp_", "va_"];

/// Each file's path below the include folder, and its text.
pub(crate) static RUNTIME_FILES: LazyLock<Vec<(&str, String)>> = LazyLock::new(|| {
    let (mut names, mut own_macros, mut files) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for &(path, text) in RUNTIME_HEADERS {
        let used = identifiers(text.as_bytes());
        own_macros.extend(macro_names(text.as_bytes()));
        let declares_something = used.contains("namespace");
        files.push((path, if declares_something { shielded(path, text) } else { text.to_owned() }));
        names.extend(used.into_iter().filter(|_| declares_something));
    }
    names.retain(|name| !own_macros.contains(name) && may_be_the_users(name));
    let hiding = names.iter().map(|name| format!("#pragma push_macro(\"{name}\")\n#undef {name}\n"));
    // With `-MMD` a depfile leaves out what a system header includes, so this file changes along with those.
    let stamp = format!("// For the runtime {:032x}.\n", digest(&RUNTIME_HEADERS));
    files.push((HIDE, stamp + &String::from_iter(hiding)));
    // GCC searches for each from the last that was pushed.
    files
        .push((RESTORE, names.iter().rev().map(|name| format!("#pragma pop_macro(\"{name}\")\n")).collect()));
    files.into_iter().map(|(path, text)| (path, format!("{HEADER_MARKER}{text}"))).collect()
});

/// `NAMES_LIKE_THIS` are settings or the libraries' constants.
fn may_be_the_users(name: &str) -> bool {
    let is_setting = name.contains('_') && !name.contains(char::is_lowercase);
    let is_librarys =
        LIBRARY_MACROS.contains(&name) || LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    !is_setting && !is_librarys && !is_keyword(name)
}

fn shielded(path: &str, text: &str) -> String {
    let up = "../".repeat(path.matches('/').count());
    format!(
        "#ifndef {INSIDE}\n#include \"{up}{HIDE}\"\n#endif\n\
         #ifndef {SHOWS_WARNINGS}\n#pragma GCC system_header\n#endif\n\
         #pragma push_macro(\"{INSIDE}\")\n#undef {INSIDE}\n#define {INSIDE}\n\n\
         {text}\n\
         #pragma pop_macro(\"{INSIDE}\")\n\
         #ifndef {INSIDE}\n#include \"{up}{RESTORE}\"\n#endif\n"
    )
}

pub fn runtime_digest() -> Digest {
    digest(&*RUNTIME_FILES)
}
