//! `gradsmith show`.

use std::collections::BTreeSet;

use gradsmith_diagnostics::Error;
use gradsmith_project::{Options, Plan, PlanNode, PlannedRequest};

use crate::arguments::{Input, Stage};
use crate::interrupt::open_project;
use crate::progress::with_progress;
use crate::terminal::Report;

pub fn show(name: &str, stage: Option<Stage>, input: &Input) -> Result<Report, Error> {
    let project = open_project(Options { listed_stage: stage.map(Into::into), ..input.options() })?;
    // What is stored is told by line, and a cache may know older lines.
    let plan = with_progress(|observer| project.plan(project.scratch_dir(), observer))?;
    let mut report = Report::default();
    report.add_problems(&plan.problems);

    let is_wanted = |request: &&PlannedRequest| {
        let node = &plan.nodes[request.node];
        node.name == name
            || request.plain_name.as_deref() == Some(name)
            || names_function(name, &node.original)
    };
    let wanted: Vec<_> =
        plan.requests.iter().filter(is_wanted).map(|request| describe(&plan, request)).collect();
    if !wanted.is_empty() {
        report.say(wanted.join("\n\n"));
    } else if plan.problems.is_empty() {
        // After errors the name may well be right, and its source the one that failed.
        let message = format!("no derivative is named `{name}`, or is of a function so named");
        report.fail(Error::new(message).help(list(&plan)));
    }
    Ok(report)
}

/// `ns::f<double>` answers to that, to `ns::f`, to `f<double>` and to `f`.
fn names_function(name: &str, qualified: &str) -> bool {
    let name = name.strip_prefix("::").unwrap_or(name);
    let ends_in_name =
        |text: &str| text.strip_suffix(name).is_some_and(|rest| rest.is_empty() || rest.ends_with("::"));
    ends_in_name(qualified) || ends_in_name(&without_template_arguments(qualified))
}

fn without_template_arguments(name: &str) -> String {
    let mut depth = 0_usize;
    let is_outside = |&character: &char| {
        let was_outside = depth == 0;
        match character {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        was_outside && depth == 0
    };
    name.chars().filter(is_outside).collect()
}

/// The code, between comments, so that the whole reads as C++, or as IR.
fn describe(
    plan: &Plan,
    PlannedRequest { source, node, plain_name, stores, listing }: &PlannedRequest,
) -> String {
    let PlanNode { name, original, unit, .. } = &plan.nodes[*node];
    let requested =
        plain_name.as_ref().map_or(format!("in {source:?}"), |plain| format!("by the build as {plain}"));
    let mut lines = vec![format!("// {name}: derivative of {original}, requested {requested}")];
    if let Some(listing) = listing {
        return format!("{}\n{}", lines[0], listing.trim_end());
    }
    for function in plan.reached_from(*node).into_iter().map(|number| &plan.nodes[number]) {
        let elsewhere = function.unit.file_name().filter(|_| function.unit != *unit);
        lines.extend(elsewhere.map(|unit| format!("// In {unit:?}:")));
        lines.push(function.code.clone());
    }
    if stores.is_empty() {
        lines.push(format!("// {name} stores nothing for the reverse sweep."));
    } else {
        lines.push(format!("// {name} stores for the reverse sweep:"));
        lines.extend(stores.iter().map(|stored| format!("//   {stored}")));
    }
    lines.join("\n")
}

fn list(plan: &Plan) -> String {
    let entry = |request: &PlannedRequest| {
        let node = &plan.nodes[request.node];
        format!("\n  {} (of {})", request.plain_name.as_ref().unwrap_or(&node.name), node.original)
    };
    let entries: BTreeSet<_> = plan.requests.iter().map(entry).collect();
    if entries.is_empty() {
        "these sources request no derivative; request one with clad::gradient(f)".to_owned()
    } else {
        format!("these sources request:{}", String::from_iter(entries))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_function_answers_to_its_name_with_or_without_qualifiers() {
        let qualified = "ns::Model<std::pair<int, int>>::loss<double>";
        for name in [qualified, "ns::Model::loss", "::ns::Model::loss", "Model::loss", "loss<double>", "loss"]
        {
            assert!(names_function(name, qualified), "{name}");
        }
        for name in ["oss", "Model", "other::loss", "loss<float>", ""] {
            assert!(!names_function(name, qualified), "{name}");
        }
    }
}
