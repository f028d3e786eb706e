//! The code of all live branches as one run of words, without directives.

use std::borrow::Cow;

use crate::branches::{Conditional, live_tokens};
use crate::lexer::Kind;

#[derive(Clone)]
pub struct Word<'a> {
    pub text: Cow<'a, str>,
    pub is_identifier: bool,
    pub is_spaced: bool,
    pub line: usize,
    /// A conditional directive follows it, so it may not belong with the next word.
    pub ends_branch: bool,
}

impl Word<'_> {
    pub fn symbol(text: &'static str) -> Self {
        Self { text: text.into(), is_identifier: false, is_spaced: true, line: 0, ends_branch: false }
    }
}

/// Empty past the end.
pub fn text_at<'a>(words: &'a [Word], at: usize) -> &'a str {
    words.get(at).map_or("", |word| &word.text)
}

pub fn is_identifier_at(words: &[Word], at: usize) -> bool {
    words.get(at).is_some_and(|word| word.is_identifier)
}

pub fn is_builtin_type(text: &str) -> bool {
    matches!(text, "void" | "bool" | "char" | "short" | "int" | "long" | "float" | "double" | "auto")
        || matches!(text, "signed" | "unsigned")
}

pub fn looks_like_macro(text: &str) -> bool {
    text.starts_with("__") || text.len() > 1 && !text.bytes().any(|byte| byte.is_ascii_lowercase())
}

pub fn read<'a>(bytes: &'a [u8], is_doubtful: &mut bool) -> Vec<Word<'a>> {
    let mut words: Vec<Word> = Vec::new();
    let mut is_in_directive = false;
    let mut depth = 0usize;
    let mut depths_at_if = Vec::new();
    for token in live_tokens(bytes) {
        match token.kind {
            Kind::DirectiveStart => is_in_directive = true,
            Kind::DirectiveEnd => is_in_directive = false,
            Kind::DirectiveName => {
                let Some(conditional) = Conditional::named(&token.text()) else { continue };
                if let Some(last) = words.last_mut() {
                    last.ends_branch = true;
                }
                match (conditional, depths_at_if.last()) {
                    (Conditional::If, _) => depths_at_if.push(depth),
                    (Conditional::End, _) => drop(depths_at_if.pop()),
                    // Each branch opens a brace that is closed once, after the conditional.
                    (Conditional::Else, Some(&before)) if depth > before => {
                        words.extend(std::iter::repeat_n(Word::symbol("}"), depth - before));
                        depth = before;
                    }
                    (Conditional::Else, before) => *is_doubtful |= before != Some(&depth),
                }
            }
            _ if is_in_directive => {}
            kind => {
                let text = match (kind, token.text()) {
                    (Kind::Literal | Kind::RawString, _) => "\"\"".into(),
                    (_, Cow::Borrowed(text)) => String::from_utf8_lossy(text),
                    (_, Cow::Owned(text)) => String::from_utf8_lossy(&text).into_owned().into(),
                };
                depth = (depth + usize::from(text == "{")).saturating_sub(usize::from(text == "}"));
                let is_identifier = kind == Kind::Identifier;
                words.push(Word {
                    text,
                    is_identifier,
                    is_spaced: token.is_spaced,
                    line: token.line,
                    ends_branch: false,
                });
            }
        }
    }
    words
}
