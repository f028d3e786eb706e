//! The headers that a file asks for.

use serde::{Deserialize, Serialize};

use crate::branches::Conditional;
use crate::lexer::{Kind, Lexer, Token};
use crate::splices::first_trigraph;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Include {
    pub name: Vec<u8>,
    pub is_angled: bool,
    pub is_next: bool,
}

pub enum Operand {
    Named(Include),
    Computed,
}

impl Operand {
    /// Reads `token` as the operand of the directive or operator `keyword`.
    pub fn read(keyword: &[u8], token: &Token) -> Option<Self> {
        match (token.kind, &*token.text()) {
            (Kind::HeaderName, [opener, name @ .., _]) => Some(Self::Named(Include {
                name: name.to_vec(),
                is_angled: *opener == b'<',
                is_next: keyword.ends_with(b"_next"),
            })),
            (Kind::Identifier, _) => Some(Self::Computed),
            _ => None,
        }
    }
}

pub fn is_include(directive: &[u8]) -> bool {
    matches!(directive, b"include" | b"include_next" | b"import")
}

/// The unconditional includes in the directives with which the file starts, each with the offset just past
/// its line end. A prefix cut at any of these offsets is a valid header with balanced conditionals.
///
/// Stops at the first token outside a directive, at a computed include, at `#line` and at `#pragma`.
pub fn leading_includes(bytes: &[u8]) -> Vec<(Include, usize)> {
    let mut includes = Vec::new();
    let mut lexer = Lexer::new(bytes);
    let mut nesting = 0usize;
    while lexer.next().is_some_and(|token| token.kind == Kind::DirectiveStart) {
        let Some(name) = lexer.next().filter(|name| name.kind != Kind::DirectiveEnd) else { continue };
        let name = name.text();
        let mut include = None;
        match Conditional::named(&name) {
            Some(Conditional::If) => nesting += 1,
            Some(_) if nesting == 0 => break,
            Some(Conditional::End) => nesting -= 1,
            Some(Conditional::Else) => {}
            None if is_include(&name) => match lexer.next().and_then(|token| Operand::read(&name, &token)) {
                Some(Operand::Named(named)) => include = Some(named),
                _ => break,
            },
            None if matches!(&*name, b"define" | b"undef" | b"error" | b"warning") => {}
            None => break,
        }
        let line_end = lexer.find(|token| token.kind == Kind::DirectiveEnd);
        if nesting == 0 && !lexer.met_unclosed_text {
            includes.extend(include.zip(line_end.map(|token| token.end)));
        }
    }
    if let Some(trigraph) = includes.last().and_then(|&(_, end)| first_trigraph(&bytes[..end])) {
        includes.retain(|&(_, end)| end <= trigraph);
    }
    includes
}

/// The `#include` that the file starts with, if it does.
pub fn opening_include(bytes: &[u8]) -> Option<Include> {
    Lexer::new(bytes).nth(1).filter(|name| is_include(&name.text()))?;
    leading_includes(bytes).into_iter().next().map(|(include, _)| include)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_comments_may_precede_an_opening_include() {
        let name = |text: &str| opening_include(text.as_bytes()).map(|include| include.name);
        assert_eq!(name("// c\n#include <a>\n#include <b>\n"), Some("a".into()));
        for start in ["#define X\n", "#if 1\n#endif\n", "int include;\n", "#include X\n"] {
            assert_eq!(name(&format!("{start}#include <a>\n")), None, "{start}");
        }
    }

    #[test]
    fn leading_includes_end_at_their_lines() {
        // `@` marks each expected cut.
        for (marked, names) in [
            (
                "\u{feff}// c\n#include <a>\r\n@#\n#define X\n#include \"b\" /*\n*/\n@int x;\n#include <c>\n",
                "a b",
            ),
            ("#if A\n#include <a>\n#else\n#endif\n#include <b>@", "b"),
            ("#include \\\n<a>\n@#include B\n#include <c>\n", "a"),
            ("#include <a>\n@#pragma once\n#include <b>\n", "a"),
            ("#include <a>\n@// ??/\n#include <b>\n", "a"),
            ("#line 3\n#include <a>\n", ""),
            ("# 3 \"f\"\n#include <a>\n", ""),
            ("#endif\n#include <a>\n", ""),
            ("#if A\nint x;\n#endif\n#include <a>\n", ""),
        ] {
            let cuts = marked.match_indices('@').enumerate().map(|(earlier, (at, _))| at - earlier);
            let expected: Vec<_> = names.split_whitespace().map(Vec::from).zip(cuts).collect();
            let found = leading_includes(marked.replace('@', "").as_bytes());
            let found: Vec<_> = found.into_iter().map(|(include, end)| (include.name, end)).collect();
            assert_eq!(found, expected, "{marked}");
        }
    }
}
