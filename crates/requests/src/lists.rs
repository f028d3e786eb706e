//! Finds the parameters that a request lists.

use gradsmith_frontend::{Fault, ParameterNames, Signature};
use gradsmith_ir::ArgumentList;

use crate::request::{BuildRequest, Item};

/// Each has the index of a parameter and its stated length, in order.
#[derive(Clone, Debug)]
pub(crate) struct Lists {
    pub inputs: Vec<(usize, String)>,
    pub outputs: Vec<(usize, String)>,
    constants: Vec<(usize, String)>,
}

impl Lists {
    pub fn of(request: &BuildRequest, signature: &Signature) -> Result<Lists, Fault> {
        let (function, parameters) = (&signature.name, &signature.parameters);
        let find = |items| {
            find(items, signature)
                .map_err(|(message, help)| (format!("{message}, in `{}`", request.written), help))
        };
        let numeric = (0..parameters.len())
            .filter(|&index| parameters[index].is_numeric)
            .map(|index| (index, String::new()));
        let inputs = request.listed.as_deref().map_or_else(|| Ok(numeric.collect()), find)?;
        if inputs.is_empty() {
            let message = format!("no parameter of `{function}` can have a derivative");
            return Err((
                message,
                "only floating-point numbers, and what holds or points to them, have one".into(),
            ));
        }
        let lists = Lists { inputs, outputs: find(&request.outputs)?, constants: find(&request.constants)? };
        for (index, length) in &lists.constants {
            let (name, help) = (&parameters[*index].name, format!("take it out of `{}`", request.written));
            if lists.inputs.iter().chain(&lists.outputs).any(|(other, _)| other == index) {
                return Err((format!("`{name}` is listed both with `const` and without"), help));
            } else if !parameters[*index].own.is_pointer() {
                return Err((
                    format!("`{name}` is no pointer, and so takes no length such as `{length}`"),
                    help,
                ));
            }
            signature.length(length)?;
        }
        Ok(lists)
    }

    fn all(&self) -> impl Iterator<Item = &(usize, String)> {
        self.inputs.iter().chain(&self.outputs).chain(&self.constants)
    }

    /// An array that is both an input and an output may have two.
    pub fn lengths_of(&self, parameter: usize) -> impl Iterator<Item = &String> {
        self.all()
            .filter(move |(index, length)| *index == parameter && !length.is_empty())
            .map(|(_, length)| length)
    }

    /// As a request in a source would have them.
    pub fn text(&self) -> String {
        let text = |list: &Vec<(usize, String)>| {
            Vec::from_iter(list.iter().map(|(index, length)| format!("{index}{length}"))).join(",")
        };
        Vec::from_iter([&self.inputs, &self.outputs].into_iter().filter(|list| !list.is_empty()).map(text))
            .join(ArgumentList::ARROW)
    }

    pub fn lengths(&self) -> impl Iterator<Item = &String> {
        self.all().map(|(_, length)| length).filter(|length| !length.is_empty())
    }
}

fn find(
    items: &[Item],
    Signature { name: function, parameters, .. }: &Signature,
) -> Result<Vec<(usize, String)>, Fault> {
    let names = ParameterNames { function, names: parameters.iter().map(|one| one.name.as_str()).collect() };
    let find = |Item { parameter, length }: &Item| {
        // Another declaration may give it another name.
        let elsewhere =
            |fault| parameters.iter().position(|one| one.other_names.contains(parameter)).ok_or(fault);
        let index =
            names.by_position(parameter).unwrap_or_else(|| names.by_name(parameter).or_else(elsewhere))?;
        Ok((index, length.clone()))
    };
    let mut found = items.iter().map(find).collect::<Result<Vec<_>, Fault>>()?;
    found.sort_unstable();
    names.check_each_is_listed_once(&Vec::from_iter(found.iter().map(|own| own.0)))?;
    Ok(found)
}
