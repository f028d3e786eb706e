//! `gradsmith show`.

use std::collections::BTreeSet;

use gradsmith_project::{Derivative, DerivativeReport, Error, Project};

use crate::arguments::Input;
use crate::terminal::Report;

pub fn show(name: &str, input: &Input) -> Result<Report, Error> {
    let (derivatives, problems) = Project::open(&input.options())?.derivatives()?;
    let mut report = Report::default();
    report.add_problems(&problems);

    let is_wanted = |DerivativeReport { name: own_name, original, .. }: &DerivativeReport| {
        own_name == name || names_function(name, original)
    };
    let wanted: Vec<_> = derivatives.iter().filter(|found| is_wanted(&found.report)).map(describe).collect();
    if !wanted.is_empty() {
        report.say(wanted.join("\n\n"));
    } else if problems.is_empty() {
        // After errors the name may well be right, and its source the one that failed.
        report.fail(format!(
            "no derivative is named `{name}`, or is of a function so named\n{}",
            list(&derivatives)
        ));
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

/// The code, between comments, so that the whole reads as C++.
fn describe(Derivative { source, report }: &Derivative) -> String {
    let DerivativeReport { name, original, code, stores } = report;
    let mut lines = vec![format!("// {name}: derivative of {original}, requested in {source:?}")];
    lines.push(code.trim_end().to_owned());
    if stores.is_empty() {
        lines.push(format!("// {name} stores nothing for the way back."));
    } else {
        lines.push(format!("// {name} stores for the way back:"));
        lines.extend(stores.iter().map(|stored| format!("//   {stored}")));
    }
    lines.join("\n")
}

fn list(derivatives: &[Derivative]) -> String {
    let entry =
        |Derivative { report, .. }: &Derivative| format!("\n  {} (of {})", report.name, report.original);
    let entries: BTreeSet<_> = derivatives.iter().map(entry).collect();
    if entries.is_empty() {
        "help: these sources request no derivative; request one with clad::gradient(f)".to_owned()
    } else {
        format!("help: these sources request:{}", String::from_iter(entries))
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
