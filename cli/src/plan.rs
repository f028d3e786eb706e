//! `gradsmith plan`.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use gradsmith_diagnostics::Error;
use gradsmith_project::{Plan, PlanNode, Role};
use serde_json::{Value, json};

use crate::arguments::{Format, Input};
use crate::interrupt::open_project;
use crate::progress::with_progress;
use crate::terminal::Report;
use crate::workspace::Targets;

pub fn plan(format: Format, out: &Path, input: &Input) -> Result<Report, Error> {
    let mut plan = Plan::default();
    for (options, out) in Targets::of(input, out)?.projects {
        let project = open_project(options)?;
        plan.append(with_progress(|observer| project.plan(&out, observer))?);
    }
    let mut report = Report::default();
    report.add_problems(&plan.problems);
    report.say(match format {
        Format::Tree => tree(&plan),
        Format::Json => as_json(&plan).to_string(),
        Format::Dot => dot(&plan),
    });
    Ok(report)
}

fn kind(role: Role) -> &'static str {
    match role {
        Role::Gradient => "gradient",
        Role::Derivative => "derivative",
        Role::ForwardPass => "forward pass",
        Role::Pullback => "pullback",
        Role::Pushforward => "pushforward",
        Role::Copy => "copy",
        Role::Scout => "scout",
    }
}

fn state(node: &PlanNode) -> String {
    node.stale.as_ref().map_or("up to date".into(), |reason| format!("stale: {reason}"))
}

fn tree(plan: &Plan) -> String {
    let (mut lines, mut shown) = (Vec::new(), HashSet::new());
    for requests in plan.requests.chunk_by(|a, b| a.source == b.source) {
        let plain: Vec<&str> = requests.iter().filter_map(|request| request.plain_name.as_deref()).collect();
        let defines =
            if plain.is_empty() { String::new() } else { format!(" (defines {})", plain.join(", ")) };
        lines.push(format!("{}{defines}", requests[0].source.display()));
        let roots: Vec<usize> = requests.iter().map(|request| request.node).collect();
        branches(plan, &roots, "", &mut shown, &mut lines);
    }
    lines.extend(plan.needless_units.iter().map(|unit| format!("{} is no longer needed", unit.display())));
    let stale = plan.nodes.iter().filter(|node| node.stale.is_some()).count();
    lines.push(format!("requests: {}, functions: {}, stale: {stale}", plan.requests.len(), plan.nodes.len()));
    lines.join("\n")
}

fn branches(
    plan: &Plan,
    numbers: &[usize],
    indent: &str,
    shown: &mut HashSet<usize>,
    lines: &mut Vec<String>,
) {
    for (position, &number) in numbers.iter().enumerate() {
        let node = &plan.nodes[number];
        let (fork, below) =
            if position + 1 < numbers.len() { ("├─ ", "│  ") } else { ("└─ ", "   ") };
        if !shown.insert(number) {
            lines.push(format!("{indent}{fork}{} (as above)", node.name));
            continue;
        }
        let recursive = if node.cycle.is_some() { "recursive " } else { "" };
        let inlined = if node.inlined.is_empty() {
            String::new()
        } else {
            format!(", with {} inlined", node.inlined.join(", "))
        };
        let PlanNode { name, original, unit, .. } = node;
        lines.push(format!(
            "{indent}{fork}{name}: {recursive}{} of {original}{inlined}, in {} [{}]",
            kind(node.role),
            unit.display(),
            state(node)
        ));
        branches(plan, &node.callees, &format!("{indent}{below}"), shown, lines);
    }
}

fn as_json(plan: &Plan) -> Value {
    let node = |(id, node): (usize, &PlanNode)| {
        json!({
            "id": id,
            "name": node.name,
            "kind": kind(node.role),
            "function": node.original,
            "inlined": node.inlined,
            "unit": node.unit.to_string_lossy(),
            "calls": node.callees,
            "component": node.cycle,
            "stale": node.stale,
        })
    };
    let requests = plan
        .requests
        .iter()
        .map(|request| json!({"source": request.source.to_string_lossy(), "node": request.node, "defines": request.plain_name}));
    json!({
        "requests": requests.collect::<Vec<_>>(),
        "nodes": plan.nodes.iter().enumerate().map(node).collect::<Vec<_>>(),
        "needless_units": plan.needless_units.iter().map(|unit| unit.to_string_lossy()).collect::<Vec<_>>(),
    })
}

fn dot(plan: &Plan) -> String {
    let quoted =
        |text: &str| format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"));
    let mut by_unit: BTreeMap<&Path, Vec<String>> = BTreeMap::new();
    let mut edges = Vec::new();
    for (id, node) in plan.nodes.iter().enumerate() {
        let label =
            quoted(&format!("{}\n{} of {}\n{}", node.name, kind(node.role), node.original, state(node)));
        let style = if node.stale.is_some() { ", style=filled, fillcolor=gold" } else { "" };
        by_unit.entry(&node.unit).or_default().push(format!("    n{id} [label={label}{style}];\n"));
        edges.extend(node.callees.iter().map(|callee| format!("  n{id} -> n{callee};\n")));
    }
    let cluster = |(number, (unit, nodes)): (usize, (&Path, Vec<String>))| {
        format!(
            "  subgraph cluster_{number} {{\n    label={};\n{}  }}\n",
            quoted(&unit.to_string_lossy()),
            nodes.concat()
        )
    };
    let clusters: String = by_unit.into_iter().enumerate().map(cluster).collect();
    format!("digraph plan {{\n  node [shape=box];\n{clusters}{}}}", edges.concat())
}
