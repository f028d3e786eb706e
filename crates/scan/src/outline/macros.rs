//! Removes from a declaration the words that can only be macros.

use super::words::{Word, is_builtin_type, is_identifier_at, looks_like_macro, text_at};

pub fn remove(words: &mut Vec<Word>, is_doubtful: &mut bool) {
    let invocations = past_leading_invocations(words);
    *is_doubtful |= invocations > 0;
    words.drain(..invocations);

    if let [first, second, ..] = &words[..] {
        let is_macro = |word: &Word| word.is_identifier && looks_like_macro(&word.text);
        // Two macros in a row would pass for a type and a name.
        *is_doubtful |= is_macro(first) && is_macro(second) && first.line != second.line;
    }

    remove_after_parameters(words);
    let surplus = surplus_names(words);
    // On the line of a declaration it is an export macro; on a line of its own it could be anything.
    *is_doubtful |=
        surplus.iter().any(|&at| words.get(at + 1).is_none_or(|next| next.line != words[at].line));
    let mut indices = 0..;
    words.retain(|_| indices.next().is_some_and(|at| surplus.binary_search(&at).is_err()));
}

/// As in `f() const NOEXCEPT {}`.
fn remove_after_parameters(words: &mut Vec<Word>) {
    let Some(start) = words.windows(2).position(|pair| pair[0].text == "(" && pair[1].text == ")") else {
        return;
    };
    let start = start + 2;
    let end = start + words[start..].iter().take_while(|word| word.is_identifier).count();
    if matches!(text_at(words, end), "{" | ";" | ":" | "=" | "-") {
        let kept: Vec<_> =
            words[start..end].iter().filter(|word| !looks_like_macro(&word.text)).cloned().collect();
        words.splice(start..end, kept);
    }
}

fn is_specifier(text: &str) -> bool {
    matches!(text, "static" | "extern" | "inline" | "constexpr" | "consteval" | "constinit" | "thread_local")
        || matches!(text, "const" | "volatile" | "typename" | "template" | "typedef" | "using" | "final")
        || is_tag(text)
}

fn is_tag(text: &str) -> bool {
    matches!(text, "class" | "struct" | "union" | "enum")
}

fn past_leading_invocations(words: &[Word]) -> usize {
    let mut at = 0;
    while is_identifier_at(words, at) && !is_specifier(text_at(words, at)) {
        match (text_at(words, at + 1), text_at(words, at + 2)) {
            ("(", ")") if text_at(words, at + 3) != "{" => at += 3,
            ("template" | "typedef" | "using", next) if next != "(" => at += 1,
            _ => break,
        }
    }
    at
}

fn past_template_arguments(words: &[Word], start: usize) -> usize {
    let mut depth = 0isize;
    let length = words[start..].iter().position(|word| {
        depth += isize::from(word.text == "<") - isize::from(word.text == ">");
        depth == 0
    });
    length.map_or(words.len(), |length| start + length + 1)
}

/// A declaration starts with a type and a name. Gives, in order, the lone identifiers beyond those two.
fn surplus_names(words: &[Word]) -> Vec<usize> {
    let mut lone = Vec::new();
    let mut names = 0;
    let (mut has_builtin_type, mut has_tag) = (false, false);
    let mut at = 0;
    loop {
        let text = text_at(words, at);
        let is_qualified = at > 0 && text_at(words, at - 1) == ":";
        match text {
            "<" => at = past_template_arguments(words, at) - 1,
            ":" if text_at(words, at + 1) == ":" => at += 1,
            "*" | "&" | "~" => {}
            "requires" | "concept" | "namespace" | "using" => return Vec::new(),
            _ if !is_identifier_at(words, at) => break,
            _ if is_specifier(text) => has_tag |= is_tag(text),
            _ if is_builtin_type(text) => has_builtin_type = true,
            _ if is_qualified => {}
            _ => {
                names += 1;
                if is_identifier_at(words, at + 1) && text != "operator" {
                    lone.push(at);
                }
            }
        }
        if text == "operator" {
            break;
        }
        at += 1;
    }
    let defines_type = has_tag && matches!(text_at(words, at), "{" | ":");
    let needed = if has_builtin_type || defines_type { 1 } else { 2 };
    lone.sort_by_key(|&at| !looks_like_macro(&words[at].text));
    lone.truncate(usize::saturating_sub(names, needed));
    lone.sort_unstable();
    lone
}
