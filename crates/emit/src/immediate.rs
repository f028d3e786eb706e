//! The derivatives that constant expressions may use, as text that stands ahead of their source.

use std::collections::BTreeSet;

use gradsmith_ir::ArgumentList;

use crate::code::Code;
use crate::items::{filled, placeholder};
use crate::unit::spelled_list;

/// Empty if none of the requests is immediate.
pub fn immediate_definitions<'a>(requests: impl Iterator<Item = (&'a Code, &'a ArgumentList)>) -> String {
    let answers: BTreeSet<String> = requests.filter_map(|(code, written)| answer(code, written)).collect();
    if answers.is_empty() {
        return String::new();
    }
    let enclosed =
        |(number, answer)| format!("namespace immediate_{number} {{\nusing immediate::chain;\n{answer}}}\n");
    let list: Vec<String> = (0..answers.len()).map(|number| format!("immediate_{number}::Answer")).collect();
    format!(
        "#include \"gradsmith/immediate.h\"\n#include \"gradsmith/math.h\"\n#include \"gradsmith/tape.h\"\n\nnamespace gradsmith {{\nnamespace {{\n{}\
         __attribute__((unused)) immediate::List<{}> immediate_answers(ThisSource*) {{ return {{}}; }}\n}}\n}}\n",
        answers.iter().enumerate().map(enclosed).collect::<String>(),
        list.join(", ")
    )
}

/// A template may be `constexpr` though it calls what is not, as `std::sin` is for Clang.
fn answer(code: &Code, written: &ArgumentList) -> Option<String> {
    let [first, last] = code.immediate_lines?;
    let names: Vec<String> =
        code.items.iter().enumerate().map(|(index, item)| format!("{}_{index}", item.stem)).collect();
    let texts =
        code.items.iter().map(|item| &item.declaration).chain(code.items.iter().map(|item| &item.definition));
    let functions: String = texts.map(|text| format!("template <class...>\nconstexpr {text}")).collect();
    let (mode, order, list, entry) =
        (&code.mode, code.order.unwrap_or(1), spelled_list(written), placeholder(code.entry));
    let text = format!(
        "{functions}struct Answer {{\n  static constexpr auto function() {{ return &{entry}<>; }}\n  \
         static constexpr bool serves(const immediate::Asked& asked) {{ return asked.is(Mode::{mode}, {first}, {last}, {order}, {list}); }}\n}};\n"
    );
    Some(filled(&text, |index| &names[index]))
}
