//! The toolchains that a pass has probed, or that an earlier one has.

use std::collections::BTreeMap;
use std::env;
use std::path::Path;
use std::sync::{Arc, Mutex};

use gradsmith_diagnostics::Error;
use gradsmith_toolchain::{Compiler, Scratch, Toolchain};

use crate::cache::{Digest, digest};

pub(crate) type ToolchainMemory = BTreeMap<Digest, Arc<Toolchain>>;

/// Probing takes longer than a whole pass that has nothing to do, so the answers are kept.
pub(crate) struct Toolchains {
    earlier: ToolchainMemory,
    used: Mutex<ToolchainMemory>,
}

impl Toolchains {
    pub fn new(earlier: ToolchainMemory) -> Self {
        Self { earlier, used: Mutex::default() }
    }

    pub fn get(&self, compiler: &Compiler, scratch: &Scratch) -> Result<Arc<Toolchain>, Error> {
        let environment =
            ["CPLUS_INCLUDE_PATH", "C_INCLUDE_PATH", "GCC_EXEC_PREFIX", "SDKROOT"].map(env::var_os);
        let key = digest(&(
            compiler.identity(),
            compiler.language,
            [&compiler.flags, &compiler.effective].map(|flags| flags.for_query(compiler.language)),
            Vec::from_iter(compiler.added_dirs()),
            environment,
        ));
        let mut used = self.used.lock().unwrap();
        let earlier = || self.earlier.get(&key).filter(|earlier| earlier.system_dirs().all(Path::exists));
        let toolchain = match used.get(&key).or_else(earlier) {
            Some(known) => Arc::clone(known),
            None => Arc::new(Toolchain::probe(compiler, scratch)?),
        };
        used.insert(key, Arc::clone(&toolchain));
        Ok(toolchain)
    }

    pub fn memory(&self) -> ToolchainMemory {
        self.used.lock().unwrap().clone()
    }
}
