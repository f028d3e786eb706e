//! The commands of the user's compilers: where they are named, and what it means if they fail.

use std::env;

use gradsmith_diagnostics::Error;

/// The words in an environment variable such as `CXX`. There are none if it is not set.
pub(crate) fn command_in(variable: &str) -> Result<Vec<String>, Error> {
    let words = shlex::split(&env::var_os(variable).unwrap_or_default().to_string_lossy());
    words.ok_or_else(|| Error::new(format!("{variable} has an unclosed quote")))
}

pub(crate) fn refused_flags(compiler: &str, printed: &str) -> Error {
    Error::new(format!("`{compiler}` does not run with the given flags\n{printed}"))
}
