//! Reads a request such as `other_name=hvp of ns::model(x, y)` or `jacobian of f(x[:n] -> r[:m])`.

use gradsmith_diagnostics::Error;
use gradsmith_emit::is_keyword;

use gradsmith_ir::{ArgumentList, DerivativeSpec, Interface, Matrix};

const FORMS: &str = "write `model(x, y)`, `ns::model` for all parameters, `other_name=model(x)`, \
    or `hvp of model(x)` for another derivative than the gradient";

#[derive(Clone, Debug, PartialEq)]
pub struct BuildRequest {
    pub(crate) kind: DerivativeSpec,
    /// Of the function to define.
    pub name: String,
    /// Qualified, without a leading `::`.
    pub original: String,
    /// None stands for each parameter that can have a derivative.
    pub(crate) listed: Option<Vec<Item>>,
    /// Of a Jacobian.
    pub(crate) outputs: Vec<Item>,
    /// Those after `const`, which only state a length.
    pub(crate) constants: Vec<Item>,
    pub written: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Item {
    /// A name or a position.
    pub parameter: String,
    /// Empty, or as in `[:n]`.
    pub length: String,
}

impl BuildRequest {
    /// The original's, without qualifiers.
    pub fn own_name(&self) -> &str {
        last_name(&self.original)
    }

    /// The exporter must describe its original, and the constants in its lengths.
    pub fn sought(&self) -> impl Iterator<Item = String> {
        let items = self.listed.iter().flatten().chain(&self.outputs).chain(&self.constants);
        let lengths = items.map(|item| &item.length).filter(|length| !length.is_empty());
        [&self.original].into_iter().chain(lengths).cloned()
    }

    fn asks_for(&self) -> impl PartialEq {
        (self.kind, &self.original, &self.listed, &self.outputs, &self.constants)
    }
}

pub fn last_name(qualified: &str) -> &str {
    qualified.rsplit("::").next().unwrap_or_default()
}

/// Each once.
pub fn read_requests(gradients: &[String]) -> Result<Vec<BuildRequest>, Error> {
    let mut requests: Vec<BuildRequest> = Vec::new();
    for written in gradients {
        let fault = |problem: String| {
            Error::wrong_usage(format!("cannot request `{written}`: {problem}")).help(FORMS)
        };
        let request = read(written).map_err(fault)?;
        match requests.iter().find(|other| other.name == request.name) {
            None => requests.push(request),
            Some(other) if other.asks_for() == request.asks_for() => {}
            Some(other) => {
                return Err(fault(format!(
                    "`{}` is already the name for `{}`, so this one needs a name of its own",
                    other.name, other.written
                )));
            }
        }
    }
    Ok(requests)
}

fn read(written: &str) -> Result<BuildRequest, String> {
    let (head, list) = written.split_once('(').map_or((written, None), |(head, list)| (head, Some(list)));
    let (name, original) =
        head.split_once('=').map_or((None, head), |(name, rest)| (Some(name.trim()), rest));
    if original.contains('<') {
        return Err(
            "a template cannot be requested by name; call it from a plain function, and name that".into()
        );
    }
    let (kind, original) = read_kind(original.trim())?;
    let scopes: Vec<&str> =
        original.strip_prefix("::").unwrap_or(original).split("::").map(str::trim).collect();
    if !scopes.iter().copied().all(is_identifier) {
        return Err(format!("`{original}` is not the name of a function"));
    }
    let original = scopes.join("::");
    let name = name.map_or_else(|| format!("{}_{}", last_name(&original), kind.suffix), str::to_owned);
    if !is_identifier(&name) || is_keyword(&name) || name == original {
        return Err(format!("`{name}` cannot be the name of the new function"));
    }
    let list = list
        .map(|list| list.trim_end().strip_suffix(')').ok_or("it does not end with the `)` of its list"))
        .transpose()?;
    let mut constants = Vec::new();
    let mut read_list = |list| read_list(list, &mut constants);
    let (listed, outputs) = match list.and_then(|list| list.split_once(ArgumentList::ARROW)) {
        Some((inputs, outputs)) if kind.matrix().is_some_and(Matrix::lists_outputs) => {
            (Some(read_list(inputs)?), read_list(outputs)?)
        }
        Some(_) => return Err("only a Jacobian has a list of outputs".into()),
        None => (list.map(read_list).transpose()?, Vec::new()),
    };
    Ok(BuildRequest { kind, name, original, listed, outputs, constants, written: written.to_owned() })
}

/// Also returns the rest.
fn read_kind(head: &str) -> Result<(DerivativeSpec, &str), String> {
    let Some((word, rest)) = first_word(head).filter(|(word, _)| is_identifier(word)) else {
        return Ok((DerivativeSpec::GRADIENT, head));
    };
    let kind = kinds().find(|kind| kind.suffix == word);
    match (kind, first_word(rest)) {
        (Some(kind), Some(("of", original))) => Ok((kind, original)),
        (None, Some(("of", _))) => {
            let words = kinds().map(|kind| format!("`{}`", kind.suffix)).collect::<Vec<_>>();
            Err(format!("`{word}` is no kind of derivative; the kinds are {}", words.join(", ")))
        }
        (Some(_), _) if !rest.starts_with("::") => {
            Err(format!("`{word}` must be followed by `of` and the name of a function"))
        }
        _ => Ok((DerivativeSpec::GRADIENT, head)),
    }
}

fn first_word(text: &str) -> Option<(&str, &str)> {
    text.split_once(char::is_whitespace).map(|(word, rest)| (word, rest.trim_start()))
}

/// The items that start with `const` go to `constants`.
fn read_list(list: &str, constants: &mut Vec<Item>) -> Result<Vec<Item>, String> {
    let item = |item: &str| {
        let (parameter, length) = item.split_at(item.find('[').unwrap_or(item.len()));
        let is_length =
            length.is_empty() || (length[1..].trim_start().starts_with(':') && length.ends_with(']'));
        match parameter.trim_end() {
            "" if list.trim().is_empty() => {
                Err("its list is empty; without one, it stands for all parameters".into())
            }
            "" if length.is_empty() => Err("its list has an empty item".into()),
            parameter if is_length && (is_identifier(parameter) || parameter.parse::<usize>().is_ok()) => {
                Ok(Item { parameter: parameter.to_owned(), length: length.to_owned() })
            }
            _ => Err(format!(
                "`{item}` is not the name or the position of a parameter, with or without a length such as `[:n]`"
            )),
        }
    };
    let mut listed = Vec::new();
    for text in list.split(',').map(str::trim) {
        match first_word(text) {
            Some(("const", rest)) if rest.contains('[') => constants.push(item(rest)?),
            _ => listed.push(item(text)?),
        }
    }
    Ok(listed)
}

fn is_identifier(text: &str) -> bool {
    text.starts_with(|first: char| !first.is_numeric())
        && text.chars().all(|character| character.is_alphanumeric() || character == '_')
}

/// Those whose arguments a plain function can take.
fn kinds() -> impl Iterator<Item = DerivativeSpec> {
    DerivativeSpec::all().filter(|kind| match kind.matrix() {
        Some(matrix) => matrix != Matrix::JacobianByOutput,
        None => kind.takes_shadows() && !kind.estimates_error && kind.interface != Interface::Vector,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_all(written: &[&str]) -> Result<Vec<BuildRequest>, Error> {
        read_requests(&Vec::from_iter(written.iter().map(|&text| text.to_owned())))
    }

    fn text_of(items: &[Item]) -> String {
        Vec::from_iter(items.iter().map(|item| item.parameter.clone() + &item.length)).join(",")
    }

    #[test]
    fn a_jacobian_has_lengths_and_outputs() {
        let request = read("jacobian of f(x [:2 * (n - 1)], 1 -> r[:m])").unwrap();
        assert_eq!(text_of(&request.listed.unwrap()), "x[:2 * (n - 1)],1");
        assert_eq!((&*request.name, text_of(&request.outputs)), ("f_jacobian", "r[:m]".into()));
    }

    #[test]
    fn spaces_and_a_leading_scope_do_not_matter() {
        let requests = read_all(&[" ::ns :: f ( x,1 ) ", "ns::f(x, 1)", "g = ns::f"]).unwrap();
        let parts: Vec<_> = requests
            .iter()
            .map(|one| (&*one.name, &*one.original, one.listed.as_deref().map(text_of)))
            .collect();
        assert_eq!(parts, [("f_grad", "ns::f", Some("x,1".into())), ("g", "ns::f", None)]);
    }

    #[test]
    fn a_kind_gives_the_name_its_ending() {
        let requests =
            read_all(&["hvp  of ns::f(x)", "push = jvp of ::of", "vjp :: f", "grad of vjp::f"]).unwrap();
        let parts: Vec<_> = requests.iter().map(|one| (one.kind.name, &*one.name, &*one.original)).collect();
        assert_eq!(
            parts,
            [
                ("hessian_vector_product", "f_hvp", "ns::f"),
                ("jacobian_vector_product", "push", "of"),
                ("gradient", "f_grad", "vjp::f")
            ]
        );
        assert!(read_all(&["g=f", "g=vjp of f"]).unwrap_err().to_string().contains("a name of its own"));
    }

    #[test]
    fn each_kind_of_bad_syntax_is_named() {
        for (written, problem) in [
            ("", "not the name of a function"),
            ("a:b", "not the name of a function"),
            ("f<double>(x)", "template"),
            ("f(x -> y)", "only a Jacobian"),
            ("f(x[1])", "is not the name"),
            ("curl of f(x)", "`curl` is no kind of derivative; the kinds are `grad`, "),
            ("hvp f(x)", "must be followed by `of`"),
            ("hvp of", "must be followed by `of`"),
            ("hvp of jvp of f", "not the name of a function"),
            ("f(x", "does not end"),
            ("f(x) const", "does not end"),
            ("f()", "is empty"),
            ("f(x, const y)", "`const y` is not"),
            ("f(x,)", "empty item"),
            ("f(double x)", "`double x` is not"),
            ("a::b=f", "cannot be the name"),
            ("int=f", "cannot be the name"),
            ("f=f", "cannot be the name"),
        ] {
            let message = read_all(&[written]).unwrap_err().to_string();
            assert!(message.contains(problem), "{written}: {message}");
        }
        assert!(read_all(&["f(x)", "f(y)"]).unwrap_err().to_string().contains("a name of its own"));
    }

    #[test]
    fn any_text_is_refused_or_means_the_same_when_written_plainly() {
        let pieces =
            ["f", "x", "1", "é", " ", "::", "=", "(", ")", ",", "hvp of ", "of", "vjp", "(x, 0)", "int"];
        gradsmith_fuzz::each_round(|random| {
            let written = gradsmith_fuzz::text_of(random, &pieces);
            let Ok(request) = read(&written) else { return };
            let list = request.listed.as_ref().map_or(String::new(), |items| format!("({})", text_of(items)));
            let again =
                read(&format!("{}={} of {}{list}", request.name, request.kind.suffix, request.original));
            assert_eq!(again.map(|again| BuildRequest { written, ..again }), Ok(request));
        });
    }
}
