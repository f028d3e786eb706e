//! Reads a request's lists: parameters, their lengths, elements and fields, and a call operator's own fields.

use gradsmith_ir::*;

use super::numbers;
use crate::lengths::{self, Owner, stated_length};
use crate::parameter_names::{Fault, ParameterNames};

/// A Hessian of more would not fit in memory.
const LONGEST_RANGE: u32 = 1 << 20;

pub(super) struct Lists {
    pub inputs: Vec<Input>,
    pub outputs: Vec<Input>,
}

pub(super) fn read(
    written: &ArgumentList,
    function: &Declaration,
    spec: DerivativeSpec,
    types: &Types,
    constants: &[(String, i64)],
) -> Result<Lists, Fault> {
    let choices = choices(function, spec, types);
    let names = choices.iter().map(|choice| choice.name.as_str()).collect();
    let reader = Reader {
        function,
        spec,
        types,
        constants,
        choices: &choices,
        names: ParameterNames { function: &function.name, names },
    };
    let (lists_outputs, index) =
        (spec.matrix().is_some_and(Matrix::lists_outputs), |index: &i64| index.to_string());
    let (inputs, outputs) = match written {
        ArgumentList::All => (None, ""),
        ArgumentList::Index(own) => (Some(index(own)), ""),
        ArgumentList::Text(text) => match text.rsplit_once(ArgumentList::ARROW).filter(|_| lists_outputs) {
            Some((inputs, outputs)) => {
                (Some(inputs.to_owned()).filter(|own| !own.trim().is_empty()), outputs)
            }
            None => (Some(text.clone()), ""),
        },
    };
    let outputs = if lists_outputs { reader.outputs(outputs)? } else { Vec::new() };
    let inputs = match inputs {
        Some(text) => reader.list(text.split(','))?,
        None if !spec.picks_numbers() && function.parameters.is_empty() => Vec::new(),
        None => {
            // Clad's requests take every parameter.
            let is_meant = |choice: &Choice| {
                !(spec.matrix().is_some() && spec.returns_value)
                    || (numbers::within(choice.ty, types).is_some()
                        && outputs.iter().all(|own| own.parameter != choice.input.parameter))
            };
            let positions: Vec<String> =
                (0..choices.len()).filter(|&at| is_meant(&choices[at])).map(|at| at.to_string()).collect();
            reader.list(positions.iter().map(String::as_str))?
        }
    };
    Ok(Lists { inputs, outputs })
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
        && spec.matrix().is_none_or(Matrix::is_hessian);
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
    constants: &'a [(String, i64)],
    choices: &'a [Choice],
    names: ParameterNames<'a>,
}

impl Reader<'_> {
    /// In the order of the parameters.
    fn list<'t>(&self, items: impl Iterator<Item = &'t str>) -> Result<Vec<Input>, Fault> {
        let mut inputs: Vec<Input> = items.map(|item| self.item(item.trim())).collect::<Result<_, _>>()?;
        let field = |input: &Input| match input.path.first() {
            Some(&Step::Field(index)) if input.parameter == 0 && self.function.this.is_some() => index,
            _ => 0,
        };
        let key = |input: &Input| (input.parameter, field(input));
        inputs.sort_by_key(key);
        let position = |input| self.choices.partition_point(|choice| key(&choice.input) < key(input));
        self.names.check_each_is_listed_once(&inputs.iter().map(position).collect::<Vec<_>>())?;
        Ok(inputs)
    }

    /// With none listed, they are the numbers of a returned object. A returned number needs no entry.
    fn outputs(&self, text: &str) -> Result<Vec<Input>, Fault> {
        let Declaration { name, result, .. } = self.function;
        if text.trim().is_empty() {
            let returned = (result.passing == Passing::Object)
                .then(|| numbers::within(result.ty.pointee(), self.types))
                .flatten();
            return match returned {
                Some((number, length)) => {
                    Ok(vec![Input { path: vec![Step::Numbers(number)], length, ..Input::whole(0) }])
                }
                None if result.ty.is_float() => Ok(Vec::new()),
                None => Err((
                    format!("`{name}` returns no number, array or vector, and no outputs are listed"),
                    "list them after the inputs, as in `gradsmith::jacobian(f, \"x[:n]\", \"r[:m]\")`".into(),
                )),
            };
        }
        let (outputs, all) = (self.list(text.split(','))?, self.function.all_parameters());
        let is_unseen = |own: &&Input| {
            let Parameter { ty, passing, .. } = all[own.parameter];
            !ty.is_pointer()
                || (!numbers::is_view(ty.pointee(), self.types)
                    && (ty.points_to_const() || passing == Passing::Object))
        };
        match outputs.iter().find(is_unseen) {
            Some(own) => Err((
                format!(
                    "`{}` cannot be an output, as it is constant or passed by value",
                    all[own.parameter].name
                ),
                "pass it by pointer or reference".into(),
            )),
            None => Ok(outputs),
        }
    }

    fn stated(&self, formula: &str, each: u32) -> Result<Length, Fault> {
        Ok(Length::Stated {
            elements: lengths::read(formula, Owner::Request, self.function, self.types, self.constants)?,
            each,
        })
    }

    fn item(&self, item: &str) -> Result<Input, Fault> {
        let (choice, selector) = self.choice(item)?;
        if self.spec.picks_numbers() {
            return self.numbers(choice, selector);
        }
        if let Some(formula) = stated_length(selector).filter(|_| choice.is_array) {
            return Ok(Input { length: self.stated(formula, 1)?, ..choice.input.clone() });
        }
        let is_subscript = subscript(selector).is_some_and(|(_, _, rest)| rest.is_empty());
        let is_address = self.function.all_parameters()[choice.input.parameter].ty.is_pointer();
        if selector.is_empty() || (is_subscript && is_address && self.spec.interface == Interface::Adjoints) {
            return Ok(choice.input.clone());
        }
        if stated_length(selector).is_some() {
            return Err(needs_no_length(&choice.name));
        }
        let allowed = if self.spec.interface == Interface::Adjoints { " or an array's element" } else { "" };
        Err((format!("`{item}` does not name a parameter{allowed}"), format!("write `{}`", choice.name)))
    }

    fn choice<'t>(&self, item: &'t str) -> Result<(&Choice, &'t str), Fault> {
        let (name, selector) = item.split_at(item.find(['[', '.']).unwrap_or(item.len()));
        if let Some(position) =
            self.names.by_position(name).filter(|_| selector.is_empty() || stated_length(selector).is_some())
        {
            return Ok((&self.choices[position?], selector));
        }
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
            if input.length != Length::ONE {
                return Err(malformed());
            }
            if let Some(formula) = stated_length(rest) {
                let (element, room) = if is_array {
                    (ty, None)
                } else {
                    self.types
                        .array(ty)
                        .map(|(of, room)| (of, Some(room)))
                        .ok_or_else(|| needs_no_length(name))?
                };
                let Some((number, Length::Fixed(each))) = numbers::within(element, self.types) else {
                    return Err(fault(
                        "has elements that are not just floating-point numbers",
                        "name one element's field, as in `a[0].b`",
                    ));
                };
                input.length = self.stated(formula, each)?;
                input.path.push(Step::Numbers(number));
                return match (&input.length, room) {
                    (_, None) => Ok(input),
                    (&Length::Stated { elements: Formula::Number(count), .. }, Some(room))
                        if count as u64 <= room =>
                    {
                        Ok(input)
                    }
                    _ => Err(needs_no_length(name)),
                };
            } else if let Some(after) = rest.strip_prefix('.') {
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
                let is_first_order =
                    self.spec.directions == Directions::Picked && !self.spec.is_higher_order();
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
                (input.length, rest) = (Length::Fixed(last.map_or(1, |last| last - first + 1)), after);
            }
            is_array = false;
        }
        let (is_matrix, is_integer) = (self.spec.matrix().is_some(), self.types.integer(ty).is_some());
        if is_matrix
            && !is_array
            && !ty.is_float()
            && input.length == Length::ONE
            && let Some((number, length)) = numbers::within(ty, self.types)
            && (input.path.is_empty() || matches!(length, Length::Fixed(_)))
        {
            input.path.push(Step::Numbers(number));
            return Ok(Input { length, ..input });
        }
        if is_array || self.types.array(ty).is_some() {
            let example = if is_matrix { "[:n]" } else { "[0]" };
            let help = format!("say which, as in `{name}{selector}{example}`");
            return Err(fault("is an array, and no elements are chosen", &help));
        }
        let is_by_value = !self.function.all_parameters()[input.parameter].ty.is_pointer();
        if ty.is_float()
            || (is_integer
                && if is_matrix { !self.spec.returns_value } else { is_by_value && self.types.is_signed(ty) })
        {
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

fn needs_no_length(name: &str) -> Fault {
    (format!("`{name}` is no pointer, and so takes no length"), format!("write `{name}`"))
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
