//! What one pass over the tokens tells: digests, includes and telling names.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::branches::{Branch, live_tokens};
use crate::includes::{Include, Operand, is_include};
use crate::lexer::{Kind, Lexer, Token};
use crate::splices::first_trigraph;

pub type Digest = u128;

/// Comments, strings and literal `#if 0` branches hold no names or includes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tokens {
    /// Equal digests mean that the preprocessor sees the same thing, positions aside.
    pub meaning: Digest,
    /// Changes if any token is on another line.
    pub lines: Digest,
    /// Every operand of `#include`, `#include_next`, `#import` and `__has_include`, under any conditional.
    pub includes: Vec<Include>,
    /// One such operand is a macro.
    pub has_computed_include: bool,
    /// It has the name of a request, such as `gradient`, as an identifier.
    pub names_request: bool,
    /// It has the identifier `clad`, or includes a path with that component.
    pub names_clad: bool,
    /// A `#define` in it uses `##`, so it can make any name.
    pub pastes_tokens: bool,
    /// It is UTF-16 or UTF-32, so the rest tells nothing.
    pub is_wide_text: bool,
}

pub fn read_tokens(bytes: &[u8]) -> Tokens {
    let is_wide_text =
        matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [0, _, 0, ..] | [_, 0, _, 0, ..]);
    let mut tokens = Tokens { is_wide_text, ..Tokens::default() };
    let mut transcript = Transcript { meaning: Vec::with_capacity(bytes.len()), ..Default::default() };
    let mut branch = Branch::default();
    let mut directive = Vec::new();
    let mut lexer = Lexer::new(bytes);
    for token in &mut lexer {
        let text = token.text();
        transcript.add(&token, &text);
        if !branch.admits(&token) {
            continue;
        }
        if token.kind == Kind::Identifier {
            tokens.note_identifier(&text);
        }
        if token.kind == Kind::DirectiveEnd {
            tokens.note_directive(&directive);
            directive.clear();
        } else if token.kind == Kind::DirectiveName || !directive.is_empty() {
            directive.push(token);
        }
    }
    if lexer.met_unclosed_text || first_trigraph(bytes).is_some() {
        transcript.add_whole_file(bytes);
    }
    Tokens { meaning: xxh3_128(&transcript.meaning), lines: xxh3_128(&transcript.lines), ..tokens }
}

/// Whether the identifier occurs outside comments, strings and literal `#if 0` branches.
pub fn mentions(bytes: &[u8], identifier: &str) -> bool {
    live_tokens(bytes).any(|token| token.kind == Kind::Identifier && token.text() == identifier.as_bytes())
}

/// Those outside comments, strings and literal `#if 0` branches.
pub fn identifiers(bytes: &[u8]) -> BTreeSet<String> {
    let words = live_tokens(bytes).filter(|token| token.kind == Kind::Identifier);
    words.map(|token| String::from_utf8_lossy(&token.text()).into_owned()).collect()
}

/// The names that it `#define`s, outside literal `#if 0` branches.
pub fn macro_names(bytes: &[u8]) -> BTreeSet<String> {
    let mut is_name = false;
    let name = |token: Token| {
        let is_define = token.kind == Kind::DirectiveName && *token.text() == *b"define";
        std::mem::replace(&mut is_name, is_define)
            .then(|| String::from_utf8_lossy(&token.text()).into_owned())
    };
    live_tokens(bytes).filter_map(name).collect()
}

impl Tokens {
    #[inline]
    fn note_identifier(&mut self, identifier: &[u8]) {
        match identifier {
            b"gradient"
            | b"differentiate"
            | b"hessian"
            | b"jacobian"
            | b"estimate_error"
            | b"value_and_gradient"
            | b"jacobian_vector_product"
            | b"vector_jacobian_product"
            | b"hessian_vector_product"
            | b"value_gradient_and_hessian_product"
            | b"sparse_jacobian"
            | b"sparse_hessian" => self.names_request = true,
            b"clad" => self.names_clad = true,
            _ => {}
        }
    }

    fn note_directive(&mut self, directive: &[Token]) {
        let [name, operands @ ..] = directive else { return };
        let name = name.text();
        if let Some(operand) = operands.first().filter(|_| is_include(&name)) {
            self.note_operand(&name, operand);
        }
        let is_define = *name == *b"define";
        let is_paste =
            |pair: &[Token]| pair.iter().all(|token| token.kind == Kind::Hash) && !pair[1].is_spaced;
        self.pastes_tokens |= is_define && operands.windows(2).any(is_paste);
        // The fallback `#define __has_include(x) 0` asks for nothing.
        for call in operands.windows(3).skip(usize::from(is_define)) {
            let keyword = call[0].text();
            if matches!(&*keyword, b"__has_include" | b"__has_include_next") && *call[1].text() == *b"(" {
                self.note_operand(&keyword, &call[2]);
            }
        }
    }

    fn note_operand(&mut self, keyword: &[u8], operand: &Token) {
        match Operand::read(keyword, operand) {
            Some(Operand::Named(include)) => {
                self.names_clad |=
                    include.name.split(|byte| b"/\\".contains(byte)).any(|part| part == b"clad");
                // Its requests are in that header, which no scan reads.
                if include.name == b"gradsmith/ceres.h" {
                    (self.names_clad, self.names_request) = (true, true);
                }
                self.includes.push(include);
            }
            Some(Operand::Computed) => self.has_computed_include = true,
            None => {}
        }
    }
}

/// The bytes to digest. Its marks are whitespace, which only literals can hold, and those carry their length.
#[derive(Default)]
struct Transcript {
    meaning: Vec<u8>,
    lines: Vec<u8>,
    token_count: u64,
    last_line: usize,
    space_counts: bool,
}

impl Transcript {
    const SPACE: u8 = b' ';
    const DIRECTIVE_START: u8 = b'\r';
    const DIRECTIVE_END: u8 = b'\n';
    const LITERAL: u8 = b'\t';
    const WHOLE_FILE: u8 = 0x0c;

    #[inline]
    fn add(&mut self, token: &Token, text: &[u8]) {
        match token.kind {
            Kind::DirectiveEnd => {
                self.meaning.push(Self::DIRECTIVE_END);
                self.space_counts = false;
                return;
            }
            Kind::DirectiveStart => self.meaning.push(Self::DIRECTIVE_START),
            _ if token.is_spaced && self.space_counts => self.meaning.push(Self::SPACE),
            _ => {}
        }
        if matches!(token.kind, Kind::Literal | Kind::RawString | Kind::HeaderName) {
            self.meaning.push(Self::LITERAL);
            self.meaning.extend((text.len() as u64).to_le_bytes());
        }
        match text {
            [byte] => self.meaning.push(*byte),
            _ => self.meaning.extend_from_slice(text),
        }
        if token.line != self.last_line {
            self.lines.extend(self.token_count.to_le_bytes());
            self.lines.extend((token.line as u64).to_le_bytes());
            self.last_line = token.line;
        }
        self.token_count += 1;
        self.space_counts = true;
    }

    fn add_whole_file(&mut self, bytes: &[u8]) {
        for part in [&mut self.meaning, &mut self.lines] {
            part.push(Self::WHOLE_FILE);
            part.extend_from_slice(bytes);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: &str) -> Tokens {
        read_tokens(source.as_bytes())
    }

    #[test]
    fn layout_keeps_the_meaning() {
        for (left, right) in [
            ("a b", " /* c */ a\n\n// d\n\tb // e"),
            ("a b", "a/***/b"),
            ("a b", "a // c \\ \n still c\nb"),
            ("a b", "a /\\\n* c *\\\n/ b"),
            ("ab \"cd\" 12", "a\\\nb \"c\\\r\nd\" 1\\\t\n2"),
            ("#define A 1\nb\n", "\u{feff}  #define A /*\n*/ 1 // c\r\n\r\n  b"),
            ("#if A\n#endif\n", "#if A\r#endif"),
            ("1'000 a", "1'000 /* ' */ a"),
            ("'\"' '\\'' a", "'\"' '\\'' /* \" */ a"),
            ("#error don't\na", "#error don't \r\na // c'"),
            ("R\"(\")\" a", "R\"(\")\" /* c */ a"),
        ] {
            assert_eq!(read(left).meaning, read(right).meaning, "{right}");
        }
    }

    #[test]
    fn what_the_preprocessor_sees_changes_the_meaning() {
        for (left, right) in [
            ("#define F(x)", "#define F (x)"),
            ("#define A\nb", "#define A b"),
            ("%:define A\nb", "%:define A b"),
            ("a\n#b", "a #b"),
            ("a\n#b", "a /*\n*/ #b"),
            ("a++b", "a+ +b"),
            ("\"a b\"", "\"a  b\""),
            ("\"\\\"//a\"", "\"\\\"//b\""),
            ("u8R\"x()\"//a)x\"", "u8R\"x()\"//b)x\""),
            ("R\"(a\\\nb)\"", "R\"(ab)\""),
            ("#include <a//b>", "#include <a//c>"),
            ("#if __has_include(<a//b>)", "#if __has_include(<a//c>)"),
            ("don't\na", "don't a"),
            ("// ??/\na", "// ??/\n\na"),
            ("a /* b */", "a /* b"),
        ] {
            assert_ne!(read(left).meaning, read(right).meaning, "{right}");
        }
    }

    #[test]
    fn lines_follow_the_tokens() {
        for (left, right, is_same) in [
            ("a\nb", "a // c\r\n  b\n\n", true),
            ("a\n\nb", "a /*\r\n\r*/ b", true),
            ("a b", "\na b", false),
            ("a b\nc", "a\nb c", false),
            ("a b", "a \\\nb", false),
        ] {
            assert_eq!(read(left).lines == read(right).lines, is_same, "{right}");
        }
    }

    #[test]
    fn includes_are_listed() {
        for (source, expected) in [
            ("#include <a//b>\n # include\"c\\d\"\n%:import <e>\n#include_next <f>", "<a//b c\\d <e +<f"),
            ("#if __has_include(<a>) || __has_include_next ( \"b\" )\n#endif", "<a +b"),
            ("#if 0\n#if A\n#else\n#include <a>\n#endif\n#elif __has_include(<b>)\n#include <c>", "<b <c"),
            ("#if 0 || A\n#include <a>\n#endif\n// #include <b>\nR\"(\n#include <c>\n)\"", "<a"),
        ] {
            let describe = |include: &Include| {
                let (next, angle) =
                    ("+".repeat(include.is_next.into()), "<".repeat(include.is_angled.into()));
                format!("{next}{angle}{}", String::from_utf8_lossy(&include.name))
            };
            assert_eq!(read(source).includes.iter().map(describe).collect::<Vec<_>>().join(" "), expected);
        }
    }

    #[test]
    fn flags_are_raised() {
        for (source, expected) in [
            ("clad::grad\\\nient(f)", "request clad"),
            ("#define G hessian", "request"),
            ("gradients \"clad\" // jacobian\n#include <cladding/gradient>", ""),
            ("#if 0 // off\nclad isn't\n#include A\n#endif\ndifferentiate", "request"),
            ("#include \"x/clad/y.h\"", "clad"),
            ("#include HEADER", "computed"),
            ("#if __has_include(HEADER)", "computed"),
            ("#define __has_include(x) 0\n#define S(x) # #x\na ## b", ""),
            ("#define P(a, b) a##b", "pastes"),
            ("#define P(a, b) a %:%: b", "pastes"),
        ] {
            let tokens = read(source);
            let found =
                [tokens.names_request, tokens.names_clad, tokens.has_computed_include, tokens.pastes_tokens];
            assert_eq!(
                found,
                ["request", "clad", "computed", "pastes"].map(|flag| expected.contains(flag)),
                "{source}"
            );
        }
    }

    #[test]
    fn only_live_identifiers_are_mentioned() {
        let source = b"a 'b' /* c */ dd\n#if 0\ne\n#else\nf\n#endif\n#define G g";
        let found = ["a", "b", "c", "d", "e", "f", "g"].into_iter().filter(|name| mentions(source, name));
        assert_eq!(found.collect::<String>(), "afg");
    }
}
