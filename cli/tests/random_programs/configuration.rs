//! The ways to build a batch: a compiler with its flags, and the speed passes that are switched off.

use std::fmt;

use crate::support::{CLANG, GCC};

pub struct Toolchain {
    pub name: &'static str,
    pub compiler: &'static str,
    pub flags: &'static [&'static str],
    /// Fewer where compiling costs more, so that no toolchain takes most of a campaign's time.
    pub batch_size: u64,
}

const UBSAN: &[&str] = &["-fsanitize=undefined", "-fno-sanitize-recover=all"];
const SANITIZERS: &[&str] =
    &["-fsanitize=address,undefined", "-fno-sanitize=vptr", "-fno-sanitize-recover=all"];

const TOOLCHAINS: [Toolchain; 9] = [
    Toolchain { name: "clang-ubsan", compiler: CLANG, flags: UBSAN, batch_size: 100 },
    Toolchain { name: "gcc-O3", compiler: GCC, flags: &["-O3"], batch_size: 32 },
    Toolchain { name: "clang-O0", compiler: CLANG, flags: &[], batch_size: 400 },
    Toolchain { name: "gcc-ubsan", compiler: GCC, flags: UBSAN, batch_size: 32 },
    Toolchain { name: "clang-O3", compiler: CLANG, flags: &["-O3"], batch_size: 32 },
    Toolchain { name: "gcc-O0", compiler: GCC, flags: &[], batch_size: 60 },
    Toolchain { name: "clang-O0-native", compiler: CLANG, flags: &["-march=native"], batch_size: 400 },
    Toolchain { name: "clang-sanitized", compiler: CLANG, flags: SANITIZERS, batch_size: 24 },
    Toolchain { name: "gcc-O2-native", compiler: GCC, flags: &["-O2", "-march=native"], batch_size: 20 },
];

const PASSES: [&str; 6] = ["replay", "snapshots", "rewind", "recursion", "extremes", "lanes"];

/// What is switched off, in turn. Their number is prime, so each meets every toolchain.
const DISABLED: [&str; 13] = [
    "none",
    "none",
    "replay",
    "none",
    "snapshots",
    "all",
    "none",
    "rewind",
    "none",
    "recursion",
    "extremes",
    "none",
    "lanes",
];

#[derive(Clone, Copy)]
pub struct Configuration {
    pub toolchain: &'static Toolchain,
    disabled: &'static str,
}

impl Configuration {
    pub fn in_turn(turn: usize) -> Self {
        Self { toolchain: &TOOLCHAINS[turn % TOOLCHAINS.len()], disabled: DISABLED[turn % DISABLED.len()] }
    }

    /// From `TOOLCHAIN/DISABLED`, as it is displayed.
    pub fn named(name: &str) -> Self {
        let mut all = (0..TOOLCHAINS.len() * DISABLED.len()).map(Self::in_turn);
        all.find(|known| known.to_string() == name).unwrap_or_else(|| {
            let toolchains = TOOLCHAINS.map(|toolchain| toolchain.name);
            panic!("{name:?} must be one of {toolchains:?}, a slash, and none, all or one of {PASSES:?}")
        })
    }

    pub fn disabled_passes(&self) -> impl Iterator<Item = &'static str> {
        PASSES.into_iter().filter(|&pass| self.disabled == pass || self.disabled == "all")
    }
}

impl fmt::Display for Configuration {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}/{}", self.toolchain.name, self.disabled)
    }
}
