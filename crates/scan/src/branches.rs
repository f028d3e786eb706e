//! Follows conditionals just far enough to leave out literal `#if 0` branches.

use crate::lexer::{Kind, Lexer, Token};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Conditional {
    If,
    Else,
    End,
}

impl Conditional {
    pub fn named(directive: &[u8]) -> Option<Self> {
        match directive {
            b"if" | b"ifdef" | b"ifndef" => Some(Self::If),
            b"else" | b"elif" | b"elifdef" | b"elifndef" => Some(Self::Else),
            b"endif" => Some(Self::End),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub enum Branch {
    #[default]
    Live,
    AfterIf,
    AfterIfZero,
    Dead {
        nesting: usize,
    },
}

impl Branch {
    /// Takes every token in order. The directive that ends a dead branch is live from its name on.
    #[inline]
    pub fn admits(&mut self, token: &Token) -> bool {
        *self = match (*self, token.kind) {
            (Self::Dead { nesting }, Kind::DirectiveName) => match Conditional::named(&token.text()) {
                Some(Conditional::If) => Self::Dead { nesting: nesting + 1 },
                Some(_) if nesting == 0 => Self::Live,
                Some(Conditional::End) => Self::Dead { nesting: nesting - 1 },
                _ => *self,
            },
            (Self::Dead { .. }, _) => *self,
            (_, Kind::DirectiveName) if *token.text() == *b"if" => Self::AfterIf,
            (Self::AfterIf, Kind::Number) if *token.text() == *b"0" => Self::AfterIfZero,
            (Self::AfterIfZero, Kind::DirectiveEnd) => Self::Dead { nesting: 0 },
            _ => Self::Live,
        };
        !matches!(self, Self::Dead { .. })
    }
}

pub fn live_tokens(bytes: &[u8]) -> impl Iterator<Item = Token<'_>> {
    let mut branch = Branch::default();
    Lexer::new(bytes).filter(move |token| branch.admits(token))
}

/// Whether the identifier occurs between an `#if` and its `#endif`.
pub fn mentions_conditionally(bytes: &[u8], identifier: &str) -> bool {
    let mut depth = 0usize;
    Lexer::new(bytes).any(|token| {
        match Conditional::named(&token.text()).filter(|_| token.kind == Kind::DirectiveName) {
            Some(Conditional::If) => depth += 1,
            Some(Conditional::End) => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > 0 && token.text() == identifier.as_bytes()
    })
}
