//! What a program has, as read from its text and its requests, so that a run can say what it covered.

use crate::program::Program;
use crate::requests::{Passing, Second};
use crate::{placement, vendor};

pub struct Feature {
    pub name: &'static str,
    is_in: fn(&Program) -> bool,
}

impl Feature {
    pub fn count_in<'a>(&self, programs: impl IntoIterator<Item = &'a Program>) -> usize {
        programs.into_iter().filter(|program| (self.is_in)(program)).count()
    }
}

pub const FEATURES: [Feature; 19] = [
    Feature { name: "float", is_in: |program| program.is_float },
    Feature { name: "two-sources", is_in: |program| placement::uses_other_source(&program.text) },
    Feature { name: "system-callee", is_in: |program| placement::uses_system_header(&program.text) },
    Feature { name: "global-namesake", is_in: |program| vendor::is_called_in(&program.text) },
    Feature { name: "bulk-copy", is_in: |program| copies(program, "mesh") },
    Feature { name: "bulk-copy-of-member", is_in: |program| copies(program, ".now") },
    Feature { name: "bulk-copy-of-global", is_in: |program| copies(program, "global_mesh") },
    Feature { name: "try", is_in: |program| program.text.contains("throw early") },
    Feature { name: "member-pointer", is_in: |program| program.text.contains("Pair::*") },
    Feature {
        name: "static-local",
        is_in: |program| ["static real", "thread_local real"].iter().any(|own| program.text.contains(own)),
    },
    Feature { name: "container", is_in: has_container },
    Feature { name: "container-parameter", is_in: has_container_parameter },
    Feature { name: "hessian-product", is_in: |program| program.requests.second == Some(Second::Product) },
    Feature {
        name: "sparse-hessian",
        is_in: |program| program.requests.second == Some(Second::SparseHessian),
    },
    Feature { name: "hessian", is_in: |program| program.requests.second == Some(Second::Hessian) },
    Feature { name: "second-order", is_in: |program| program.requests.second == Some(Second::Order) },
    Feature { name: "checkpoints", is_in: has_checkpoints },
    Feature {
        name: "checkpoints-in-second",
        is_in: |program| has_checkpoints(program) && program.requests.second.is_some(),
    },
    Feature {
        name: "checkpoints-caller-state",
        is_in: |program| has_checkpoints(program) && may_write_to_caller(program),
    },
];

fn copies(program: &Program, name: &str) -> bool {
    let is_copy = |line: &str| ["std::mem", "std::copy"].iter().any(|call| line.trim().starts_with(call));
    program.text.lines().any(|line| is_copy(line) && line.contains(name))
}

fn has_container(program: &Program) -> bool {
    let names = ["vector", "array", "valarray", "list", "map", "tuple", "optional"];
    names.iter().any(|name| program.text.contains(&format!("std::{name}<")))
}

fn has_container_parameter(program: &Program) -> bool {
    program.requests.passing != Passing::Pointer || program.text.contains(" items")
}

fn has_checkpoints(program: &Program) -> bool {
    program.text.contains("#pragma clad checkpoint loop")
}

fn may_write_to_caller(program: &Program) -> bool {
    let passing = program.requests.passing;
    let head = format!("real f(real a, real b, {} x", passing.parameter_type(true));
    passing != Passing::VectorByValue && program.text.contains(&head)
}
