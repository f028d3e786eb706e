//! Reads a request's argument list: parameters, their elements and fields, and a call operator's own fields.

use gradsmith_ir::*;

use crate::parameter_names::{Fault, ParameterNames};

/// A Hessian of more would not fit in memory.
const LONGEST_RANGE: u32 = 1 << 20;

pub(super) fn read(
    written: &ArgumentList,
    function: &Declaration,
    spec: DerivativeSpec,
    types: &Types,
) -> Result<Vec<Input>, Fault> {
    let choices = choices(function, spec, types);
    let names = choices.iter().map(|choice| choice.name.as_str()).collect();
    let reader = Reader {
        function,
        spec,
        types,
        choices: &choices,
        names: ParameterNames { function: &function.name, names },
    };
    let mut inputs: Vec<Input> = match written {
        ArgumentList::All if !spec.picks_numbers() && function.parameters.is_empty() => Vec::new(),
        ArgumentList::All => (0..reader.choices.len())
            .map(|index| reader.item(&index.to_string()))
            .collect::<Result<_, _>>()?,
        ArgumentList::Index(index) => vec![reader.item(&index.to_string())?],
        ArgumentList::Text(text) => {
            text.split(',').map(|item| reader.item(item.trim())).collect::<Result<_, _>>()?
        }
    };
    let field = |input: &Input| match input.path.first() {
        Some(&Step::Field(index)) if input.parameter == 0 && function.this.is_some() => index,
        _ => 0,
    };
    let key = |input: &Input| (input.parameter, field(input));
    inputs.sort_by_key(key);
    let position = |input| choices.partition_point(|choice| key(&choice.input) < key(input));
    reader.names.check_each_is_listed_once(&inputs.iter().map(position).collect::<Vec<_>>())?;
    Ok(inputs)
}

/// What a name or an index in the list may stand for.
struct Choice {
    name: String,
    input: Input,
    /// That of the value, or of the first element if `is_array`.
    ty: Ty,
    is_array: bool,
}

fn choices(function: &Declaration, spec: DerivativeSpec, types: &Types) -> Vec<Choice> {
    let has_fields = function.name == "operator()"
        && function.parameters.is_empty()
        && spec.interface != Interface::Vector
        && !spec.is_jacobian();
    if let Some(record) = function.this.filter(|_| has_fields).and_then(|this| types.record(this.pointee())) {
        let choice = |(index, field): (u32, &Field)| Choice {
            name: field.name.clone(),
            input: Input { path: vec![Step::Field(index)], ..Input::whole(0) },
            ty: field.ty,
            is_array: false,
        };
        return (0..).zip(&record.fields).filter(|(_, field)| !field.name.is_empty()).map(choice).collect();
    }
    let choice = |(index, parameter): (usize, &Parameter)| Choice {
        name: parameter.name.clone(),
        input: Input::whole(function.first_declared() + index),
        ty: if parameter.ty.is_pointer() { parameter.ty.pointee() } else { parameter.ty },
        is_array: parameter.ty.is_pointer() && parameter.passing == Passing::Value,
    };
    function.parameters.iter().enumerate().map(choice).collect()
}

struct Reader<'a> {
    function: &'a Declaration,
    spec: DerivativeSpec,
    types: &'a Types,
    choices: &'a [Choice],
    names: ParameterNames<'a>,
}

impl Reader<'_> {
    fn item(&self, item: &str) -> Result<Input, Fault> {
        let (choice, selector) = self.choice(item)?;
        if self.spec.picks_numbers() {
            return self.numbers(choice, selector);
        }
        let is_subscript = subscript(selector).is_some_and(|(_, _, rest)| rest.is_empty());
        let is_address = self.function.all_parameters()[choice.input.parameter].ty.is_pointer();
        if selector.is_empty() || (is_subscript && is_address && self.spec.interface == Interface::Adjoints) {
            return Ok(choice.input.clone());
        }
        let allowed = if self.spec.interface == Interface::Adjoints { " or an array's element" } else { "" };
        Err((format!("`{item}` does not name a parameter{allowed}"), format!("write `{}`", choice.name)))
    }

    fn choice<'t>(&self, item: &'t str) -> Result<(&Choice, &'t str), Fault> {
        if let Some(position) = self.names.by_position(item) {
            return Ok((&self.choices[position?], ""));
        }
        let (name, selector) = item.split_at(item.find(['[', '.']).unwrap_or(item.len()));
        Ok((&self.choices[self.names.by_name(name.trim_end())?], selector))
    }

    fn numbers(&self, choice: &Choice, selector: &str) -> Result<Input, Fault> {
        let (name, mut input, mut ty) = (&choice.name, choice.input.clone(), choice.ty);
        let (mut rest, mut is_array) = (selector, choice.is_array);
        let fault = |reason: &str, help: &str| (format!("`{name}{selector}` {reason}"), help.into());
        let malformed = || {
            fault(
                "is no element, range or field",
                "write `a[1]`, `a[0:2]` with the lower index first, or `a.b`",
            )
        };
        while !rest.is_empty() {
            if input.count > 1 {
                return Err(malformed());
            }
            if let Some(after) = rest.strip_prefix('.') {
                let (field, after) = after.split_at(after.find(['[', '.']).unwrap_or(after.len()));
                let (path, found) = self.field(ty, field.trim()).ok_or_else(|| {
                    fault("names a field that does not exist", "name a data member of a class")
                })?;
                input.path.extend(path);
                (ty, rest) = (found, after);
            } else {
                let (first, last, after) = subscript(rest).ok_or_else(malformed)?;
                if last.is_some_and(|last| last <= first || last - first >= LONGEST_RANGE) {
                    return Err(malformed());
                }
                let is_first_order = !self.spec.is_higher_order();
                if !is_array
                    && is_first_order
                    && ty.is_pointer()
                    && ty.pointee().is_float()
                    && input.path.last().is_some_and(|step| matches!(step, Step::Field(_)))
                {
                    (ty, input.is_behind_pointer) = (ty.pointee(), true);
                } else if !is_array {
                    let (element, length) = self.types.array(ty).ok_or_else(|| {
                        fault(
                            "is not an element of an array parameter or an array member",
                            "use `gradsmith::jacobian_vector_product` or `gradsmith::hessian_vector_product`",
                        )
                    })?;
                    if u64::from(last.unwrap_or(first)) >= length {
                        return Err(fault("lies beyond the array", &format!("it has {length} elements")));
                    }
                    input.path.push(Step::Decay);
                    ty = element;
                }
                input.path.push(Step::Element(first));
                (input.count, rest) = (last.map_or(1, |last| last - first + 1), after);
            }
            is_array = false;
        }
        let (is_hessian, is_integer) = (self.spec.repeats(), self.types.integer(ty).is_some());
        if is_array || self.types.array(ty).is_some() {
            let example = if is_hessian { "[0:2]" } else { "[0]" };
            let help = format!("say which, as in `{name}{selector}{example}`");
            return Err(fault("is an array, and no elements are chosen", &help));
        }
        let is_by_value = !self.function.all_parameters()[input.parameter].ty.is_pointer();
        if ty.is_float() || (is_integer && (is_hessian || (is_by_value && self.types.is_signed(ty)))) {
            return Ok(input);
        }
        let help = if is_integer { "give it a floating-point type" } else { "name one of its fields" };
        Err((format!("the parameter `{name}{selector}` is not a floating-point number"), help.into()))
    }

    /// It may be in a base class, which is a field with no name.
    fn field(&self, ty: Ty, name: &str) -> Option<(Vec<Step>, Ty)> {
        let fields = || (0..).zip(self.types.record(ty).into_iter().flat_map(|record| &record.fields));
        let own = fields().find(|(_, field)| field.name == name && !name.is_empty());
        own.map(|(index, field)| (vec![Step::Field(index)], field.ty)).or_else(|| {
            fields().filter(|(_, field)| field.name.is_empty()).find_map(|(index, base)| {
                let (path, ty) = self.field(base.ty, name)?;
                Some(([vec![Step::Field(index)], path].concat(), ty))
            })
        })
    }
}

/// The first index, the last if it is a range, and what follows.
fn subscript(text: &str) -> Option<(u32, Option<u32>, &str)> {
    let (inside, rest) = text.strip_prefix('[')?.split_once(']')?;
    let number = |text: &str| text.trim().parse().ok();
    Some(match inside.split_once(':') {
        Some((first, last)) => (number(first)?, Some(number(last)?), rest),
        None => (number(inside)?, None, rest),
    })
}
