//! What a conditional tests, and what a macro or an include can do to the code after it.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::words::{Word, can_be_macro, changes_meaning, past_decoration, past_group, text_at};
use crate::lexer::Kind;

/// What the code wants to know of a macro.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Test {
    Defined,
    /// With an operator and a number, as in `>= 7`.
    Compared(String),
    Value,
}

/// Of `#if` and its kin, given its name and operands.
pub fn tests<'a>(directive: &[Word<'a>]) -> Vec<(Cow<'a, str>, Test)> {
    let (mut tests, mut at) = (Vec::new(), 1);
    while let Some(word) = directive.get(at) {
        let before = |distance: usize| at.checked_sub(distance).map_or("", |at| text_at(directive, at));
        let mut next = at + 1;
        if word.kind == Kind::Identifier && can_be_macro(&word.text) {
            let is_asked_for = before(1) == "defined" || (before(1), before(2)) == ("(", "defined");
            let test = if is_asked_for || directive[0].text.ends_with("def") {
                Test::Defined
            } else if at == 1 || matches!((before(2), before(1)), (_, "(") | ("&", "&") | ("|", "|")) {
                comparison(&directive[next..]).map_or(Test::Value, Test::Compared)
            } else {
                Test::Value
            };
            if word.text.starts_with("__has_") && text_at(directive, next) == "(" {
                next = past_group(directive, next);
            }
            tests.push((word.text.clone(), test));
        }
        at = next;
    }
    tests
}

/// If these words compare with a number, and nothing binds that more tightly.
fn comparison(words: &[Word]) -> Option<String> {
    let length = words.iter().take_while(|word| matches!(&*word.text, "<" | ">" | "=" | "!")).count();
    let operator: String = words[..length].iter().map(|word| &*word.text).collect();
    let number = words.get(length).filter(|word| word.kind == Kind::Number)?;
    let after = (text_at(words, length + 1), text_at(words, length + 2));
    let is_whole = matches!(after, ("" | ")", _) | ("&", "&") | ("|", "|"));
    (is_whole && matches!(&*operator, "<" | ">" | "<=" | ">=" | "==" | "!="))
        .then(|| format!("{operator} {}", number.text))
}

/// What a macro comes to, attributes and hints aside.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// If that is so of each name that it uses.
    Nothing,
    Argument,
    Other,
}

pub struct Macro<'a> {
    pub name: Cow<'a, str>,
    pub uses: Vec<Cow<'a, str>>,
    /// None for an `#undef`.
    pub effect: Option<Effect>,
    pub conditional: Option<usize>,
}

impl<'a> Macro<'a> {
    pub fn read(directive: &[Word<'a>], conditional: Option<usize>) -> Option<Self> {
        let name = directive.get(1)?.text.clone();
        let has_parameters = directive.get(2).is_some_and(|word| word.text == "(" && !word.is_spaced);
        let start = if has_parameters { past_group(directive, 2) } else { 2 };
        let parameters: Vec<&str> =
            directive[2..start].iter().filter(|word| word.is_name()).map(|word| &*word.text).collect();
        let (mut body, mut at) = (Vec::new(), start);
        while at < directive.len() {
            at = past_decoration(directive, at).unwrap_or_else(|| {
                body.push(directive[at].clone());
                at + 1
            });
        }
        let is_used = |word: &&Word| word.is_name() && !parameters.contains(&&*word.text);
        let uses = body.iter().filter(is_used).map(|word| word.text.clone()).collect();
        let effect = (directive[0].text == "define").then(|| effect_of(&body, &parameters));
        Some(Self { name, uses, effect, conditional })
    }
}

fn effect_of(body: &[Word], parameters: &[&str]) -> Effect {
    let bare: Vec<&str> =
        body.iter().map(|word| &*word.text).filter(|text| !matches!(*text, "(" | ")")).collect();
    match (&bare[..], parameters) {
        (["void", "0"] | ["extern", "\"C\""], _) => return Effect::Nothing,
        ([own] | ["!", "!", own], [only]) if own == only => return Effect::Argument,
        (["__builtin_expect", own, ",", _] | ["__builtin_expect", "!", "!", own, ",", _], [only])
            if own == only =>
        {
            return Effect::Argument;
        }
        _ => {}
    }
    let mut at = 0;
    while body.get(at).is_some_and(|word| word.is_name() && !parameters.contains(&&*word.text)) {
        at = if text_at(body, at + 1) == "(" { past_group(body, at + 1) } else { at + 1 };
    }
    if at == body.len() { Effect::Nothing } else { Effect::Other }
}

/// Whether it may change any code after it, with no name to tell which.
pub fn is_sweeping(directive: &[Word]) -> bool {
    let operand = text_at(directive, 1);
    match text_at(directive, 0) {
        "include" | "include_next" | "import" | "embed" => !is_standard_header(operand),
        "pragma" => changes_meaning(operand),
        _ => false,
    }
}

fn is_standard_header(operand: &str) -> bool {
    const OF_C: &str = "assert ctype errno fenv float inttypes limits math omp stdarg stdbool stddef stdint stdio \
        stdlib string time unistd";
    let name = operand.strip_prefix('<').and_then(|name| name.strip_suffix('>'));
    name.is_some_and(|name| match name.strip_suffix(".h") {
        Some(stem) => stem.ends_with("intrin") || OF_C.split(' ').any(|known| known == stem),
        None => !name.contains(['.', '/']),
    })
}
