//! A whole unit: the source, its derivatives, and the function by which each request finds its own.

use std::fmt::Write;

use gradsmith_ir::*;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::function::{FunctionText, write_function};
use crate::literals::string_literal;
use crate::names::{Names, identifier, is_identifier_character};
use crate::spelling::Speller;
use crate::{RUNTIME_HEADERS, UNIT_MARKER};

/// The source that a unit is compiled in place of.
pub struct Source<'a> {
    /// From the unit's folder. It must need no escapes.
    pub include_path: &'a str,
    /// The user's macros that are defined at its end.
    pub macros: &'a [String],
}

pub struct Answer<'a> {
    pub request: &'a Request,
    pub function: FuncId,
}

pub struct Unit {
    pub text: String,
    /// One for each answer.
    pub answers: Vec<AnswerText>,
}

pub struct AnswerText {
    pub name: String,
    /// The function, after those that it calls.
    pub code: String,
}

/// What a call needs to know about the unit's functions.
pub(crate) struct Linkage<'a> {
    pub functions: &'a Functions,
    pub names: FxHashMap<FuncId, String>,
    /// The names that no variable may hide.
    pub reserved: Names<'a>,
    with_tape: FxHashSet<FuncId>,
}

impl<'a> Linkage<'a> {
    fn new(module: &Module, functions: &'a Functions, order: &[FuncId]) -> Linkage<'a> {
        let mut reserved = Names::default();
        ["tape", "chain", "Tape", "Storage"].into_iter().for_each(|name| reserved.reserve(name));
        for declaration in module.declarations.values() {
            // A friend that only its arguments find.
            if let CallSyntax::Free(name) = &declaration.syntax {
                reserved.reserve(name);
            }
        }
        let names =
            order.iter().map(|&id| (id, reserved.declare(Some(&identifier(&functions[id].name))))).collect();
        let mut with_tape = FxHashSet::default();
        loop {
            let before = with_tape.len();
            for &id in order {
                if functions[id].body.any(|inst| {
                    inst.op.uses_tape() || matches!(inst.op, Op::Call(callee) if with_tape.contains(&callee))
                }) {
                    with_tape.insert(id);
                }
            }
            if with_tape.len() == before {
                return Linkage { functions, names, reserved, with_tape };
            }
        }
    }

    pub fn needs_tape(&self, id: FuncId) -> bool {
        self.with_tape.contains(&id)
    }
}

pub fn emit_unit(module: &Module, functions: &Functions, answers: &[Answer], source: &Source) -> Unit {
    let order = callees_first(functions, answers.iter().map(|answer| answer.function));
    let (speller, linkage) = (Speller::new(module), Linkage::new(module, functions, &order));
    let entries: FxHashMap<FuncId, &Request> =
        answers.iter().map(|answer| (answer.function, answer.request)).collect();
    let texts: FxHashMap<FuncId, FunctionText> = order
        .iter()
        .map(|&id| (id, write_function(&speller, &linkage, id, entries.contains_key(&id))))
        .collect();

    let mut parts = vec![definitions(functions, &order, &texts)];
    let registered = order
        .iter()
        .filter_map(|id| Some(registration(&speller, &linkage, *id, entries.get(id)?, &texts[id])));
    let registrations: String = registered.collect();
    parts.push(format!("// What `clad::gradient` and `clad::differentiate` return.\nnamespace requested {{\n{registrations}\n}}  // namespace requested\n"));
    let lookup = lookup(&speller, &linkage, answers);
    let preamble = speller.preamble();
    if !preamble.is_empty() {
        parts.insert(0, preamble.join("\n") + "\n");
    }
    let generated = format!(
        "namespace gradsmith {{\nnamespace {{\n\n{}\n}}  // namespace\n\n{lookup}\n}}  // namespace gradsmith\n",
        parts.join("\n")
    );

    let includes =
        ["math", "objects", "tape"].map(|name| format!("#include \"gradsmith/{name}.h\"\n")).concat();
    let text = format!(
        "{UNIT_MARKER}#include \"{}\"\n\n{}{includes}\n{generated}",
        source.include_path,
        undefined_macros(source.macros, &generated)
    );
    let describe = |answer: &Answer| AnswerText {
        name: linkage.names[&answer.function].clone(),
        code: definitions(functions, &callees_first(functions, [answer.function]), &texts),
    };
    Unit { text, answers: answers.iter().map(describe).collect() }
}

fn definitions(functions: &Functions, order: &[FuncId], texts: &FxHashMap<FuncId, FunctionText>) -> String {
    let (mut declared, mut parts) = (FxHashSet::default(), Vec::new());
    for &id in order {
        declared.insert(id);
        let ahead = functions[id].callees().into_iter().filter(|&callee| declared.insert(callee));
        parts.extend(ahead.map(|callee| format!("{};\n", texts[&callee].signature)));
        parts.push(texts[&id].definition.clone());
    }
    parts.join("\n")
}

/// The user's macros must not touch what follows the source.
fn undefined_macros(macros: &[String], generated: &str) -> String {
    let texts = RUNTIME_HEADERS.iter().map(|(_, text)| *text).chain([generated]);
    let words: FxHashSet<&str> =
        texts.flat_map(|text| text.split(|character| !is_identifier_character(character))).collect();
    let is_in_the_way = |name: &&String| {
        words.contains(name.as_str())
            && !name.starts_with("GRADSMITH_")
            && !name.starts_with("CLAD_")
            && !name.starts_with('_')
    };
    macros.iter().filter(is_in_the_way).map(|name| format!("#undef {name}\n")).collect()
}

/// A function that describes the derivative to `CladFunction`.
fn registration(
    speller: &Speller,
    linkage: &Linkage,
    id: FuncId,
    request: &Request,
    text: &FunctionText,
) -> String {
    let (name, function) = (&linkage.names[&id], &linkage.functions[id]);
    let delimiter = (0..)
        .map(|count| format!("code{count}"))
        .find(|delimiter| !text.definition.contains(delimiter))
        .expect("the text is finite");
    let code = format!("R\"{delimiter}({}){delimiter}\"", text.definition);
    if request.mode == Mode::Differentiate {
        return format!(
            "\nDerivative {name}() {{\n  return forward_derivative(&gradsmith::{name}, {code});\n}}\n"
        );
    }

    let declared = &speller.module.declarations[request.function].parameters;
    let (names, adjoint_names) = text.parameter_names.split_at(declared.len());
    let mut parameters: Vec<String> = declared
        .iter()
        .zip(names)
        .map(|(parameter, name)| format!("{} {name}", speller.parameter(parameter)))
        .collect();
    let is_moved =
        |parameter: &Parameter| matches!(parameter.passing, Passing::Object | Passing::RvalueReference);
    let mut passed: Vec<String> = declared
        .iter()
        .zip(names)
        .map(
            |(parameter, name)| if is_moved(parameter) { format!("std::move({name})") } else { name.clone() },
        )
        .collect();
    let (uses, mut slots) = (crate::placement::count_uses(&function.body), Vec::new());
    for ((&adjoint, name), &index) in
        function.body.params[declared.len()..].iter().zip(adjoint_names).zip(&request.parameters)
    {
        let ty = speller.ty(function.values.ty(adjoint));
        parameters.push(format!("void* {name}"));
        passed.push(format!("static_cast<{ty}>({name})"));
        slots.push(format!(
            "{{{index}, {}, kind_of<{ty}>(), {}}}",
            string_literal(declared[index].name.as_bytes()),
            uses[adjoint] > 0
        ));
    }
    parameters.resize(2 * declared.len(), "void*".into());
    slots.push("{}".into());
    format!(
        "\nDerivative {name}() {{\n  static constexpr AdjointSlot slots[] = {{{}}};\n  const auto untyped = []({}) {{\n    gradsmith::{name}({});\n  }};\n  return reverse_derivative(+untyped, {}, slots, {code});\n}}\n",
        slots.join(", "),
        parameters.join(", "),
        passed.join(", "),
        string_literal(speller.module.declarations[request.function].name.as_bytes()),
    )
}

fn lookup(speller: &Speller, linkage: &Linkage, answers: &[Answer]) -> String {
    let mut text = String::from(
        "template <class Source>\nDerivative find_in_generated_unit(const Request& request) {\n",
    );
    let mut seen = FxHashSet::default();
    for Answer { request, function } in answers {
        let mode = if request.mode == Mode::Gradient { "gradient" } else { "differentiate" };
        let address = speller
            .function_address(request.function, speller.module.declarations[request.function].pointer)
            .text;
        let list = match &request.written {
            ArgumentList::All => "{}".into(),
            ArgumentList::Index(index) => index.to_string(),
            ArgumentList::Text(text) => string_literal(text.as_bytes()),
        };
        let test = format!("request.is(Mode::{mode}, {address}, {list})");
        if seen.insert(test.clone()) {
            _ = writeln!(text, "  if ({test}) return requested::{}();", linkage.names[function]);
        }
    }
    text + "  fail_to_find(request);\n}\n"
}
