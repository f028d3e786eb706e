//! Tokens as text, and the words that only decorate a declaration.

use std::borrow::Cow;

use crate::lexer::{Kind, Token};

#[derive(Clone)]
pub struct Word<'a> {
    pub text: Cow<'a, str>,
    pub kind: Kind,
    pub is_spaced: bool,
    pub offset: usize,
}

impl<'a> Word<'a> {
    pub fn of(token: &Token<'a>) -> Self {
        let text = match token.text() {
            Cow::Borrowed(text) => String::from_utf8_lossy(text),
            Cow::Owned(text) => String::from_utf8_lossy(&text).into_owned().into(),
        };
        Self { text, kind: token.kind, is_spaced: token.is_spaced, offset: token.start() }
    }

    /// An identifier that is no keyword of declarations.
    pub fn is_name(&self) -> bool {
        self.kind == Kind::Identifier && !is_specifier(&self.text) && !is_type_keyword(&self.text)
    }
}

/// Empty past the end.
pub fn text_at<'a>(words: &'a [Word], at: usize) -> &'a str {
    words.get(at).map_or("", |word| &word.text)
}

pub fn can_be_macro(name: &str) -> bool {
    !matches!(name, "defined" | "true" | "false" | "__VA_ARGS__" | "__VA_OPT__")
        && !matches!(
            name.trim_end_matches("_eq"),
            "and" | "or" | "not" | "xor" | "bitand" | "bitor" | "compl"
        )
}

pub fn is_class_key(text: &str) -> bool {
    matches!(text, "struct" | "class" | "union")
}

pub fn is_specifier(text: &str) -> bool {
    matches!(text, "static" | "extern" | "const" | "volatile" | "mutable" | "thread_local" | "constinit")
        || matches!(text, "typedef" | "using" | "template" | "typename" | "friend" | "virtual" | "explicit")
        || matches!(text, "operator" | "namespace" | "override" | "final" | "noexcept" | "requires")
        || matches!(text, "decltype" | "sizeof" | "alignas" | "static_assert" | "__attribute__")
        || matches!(text, "public" | "protected" | "private" | "__global__" | "__constant__" | "__shared__")
}

fn is_type_keyword(text: &str) -> bool {
    matches!(text, "void" | "bool" | "char" | "short" | "int" | "long" | "float" | "double" | "auto")
        || matches!(text, "signed" | "unsigned" | "enum")
        || is_class_key(text)
}

/// The index after the bracket that closes the one at `at`.
pub fn past_group(words: &[Word], at: usize) -> usize {
    let mut depth = 0usize;
    let closes = |word: &Word| {
        depth += usize::from(matches!(&*word.text, "(" | "["));
        depth = depth.saturating_sub(usize::from(matches!(&*word.text, ")" | "]")));
        depth == 0
    };
    words[at..].iter().position(closes).map_or(words.len(), |length| at + length + 1)
}

/// The index after the attribute or hint that starts at `at`, if one does that changes no result.
pub fn past_decoration(words: &[Word], at: usize) -> Option<usize> {
    let end = match (text_at(words, at), text_at(words, at + 1)) {
        ("inline" | "__inline" | "__inline__" | "__forceinline" | "__forceinline__" | "__noinline__", _)
        | ("restrict" | "__restrict" | "__restrict__" | "__extension__" | "_Noreturn" | "register", _)
        | ("__host__" | "__device__" | "constexpr", _) => return Some(at + 1),
        ("noexcept", next) if next != "(" => return Some(at + 1),
        ("[", "[") => past_group(words, at),
        (
            "__attribute__" | "__attribute" | "__declspec" | "_Pragma" | "__pragma" | "__launch_bounds__",
            "(",
        )
        | ("__builtin_prefetch" | "__builtin_assume" | "__assume" | "__builtin_unreachable", "(") => {
            past_group(words, at + 1)
        }
        _ => return None,
    };
    (!words[at..end].iter().any(|word| changes_meaning(&word.text))).then_some(end)
}

/// Of a word in an attribute, or the text of a pragma.
pub fn changes_meaning(text: &str) -> bool {
    let word = text.trim_start_matches(['_', '"']).split(['(', ' ']).next().unwrap_or_default();
    let word = word.trim_end_matches('_');
    matches!(word, "pack" | "packed" | "aligned" | "mode" | "vector_size" | "no_unique_address")
        || matches!(word, "cleanup" | "weak" | "alias" | "ifunc" | "push_macro" | "pop_macro")
}
