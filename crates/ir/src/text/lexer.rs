//! Splits text into tokens, and steps through them.

use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseError {
    pub line: u32,
    pub column: u32,
    pub message: String,
}

impl fmt::Display for ParseError {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}:{}: {}", self.line, self.column, self.message)
    }
}

impl std::error::Error for ParseError {}

pub(super) type Result<T> = std::result::Result<T, ParseError>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Word,
    /// `%name`
    Value,
    /// `@name`
    Symbol,
    Number,
    String,
    Punctuation,
    Newline,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'t> {
    pub kind: Kind,
    pub text: &'t str,
    pub line: u32,
    pub column: u32,
}

impl Token<'_> {
    pub fn error<T>(self, message: impl Into<String>) -> Result<T> {
        Err(ParseError { line: self.line, column: self.column, message: message.into() })
    }

    pub fn is_not<T>(self, expected: &str) -> Result<T> {
        self.error(match self.kind {
            Kind::Newline => format!("expected {expected}, found the end of the line"),
            Kind::End => format!("expected {expected}, found the end of the text"),
            _ => format!("expected {expected}, found `{}`", self.text),
        })
    }
}

pub(super) struct Tokens<'t> {
    tokens: Vec<Token<'t>>,
    pub at: usize,
}

impl<'t> Tokens<'t> {
    pub fn new(text: &'t str) -> Result<Tokens<'t>> {
        let mut tokens = Vec::new();
        let mut end = Token { kind: Kind::End, text: "", line: 1, column: 1 };
        for (line, whole) in (1..).zip(text.lines()) {
            let (mut rest, mut column) = (whole, 1);
            loop {
                let trimmed = rest.trim_start();
                column += (rest.len() - trimmed.len()) as u32;
                end = Token { line, column, ..end };
                if trimmed.is_empty() || trimmed.starts_with("//") {
                    break;
                }
                let (kind, length) = first_token(trimmed).or_else(|message| end.error(message))?;
                tokens.push(Token { kind, text: &trimmed[..length], line, column });
                column += trimmed[..length].chars().count() as u32;
                rest = &trimmed[length..];
            }
            tokens.push(Token { kind: Kind::Newline, ..end });
        }
        tokens.push(end);
        Ok(Tokens { tokens, at: 0 })
    }

    pub fn ahead(&self, distance: usize) -> Token<'t> {
        self.tokens[(self.at + distance).min(self.tokens.len() - 1)]
    }

    pub fn peek(&self) -> Token<'t> {
        self.ahead(0)
    }

    pub fn advance(&mut self) -> Token<'t> {
        let token = self.peek();
        self.at += 1;
        token
    }

    pub fn is_at(&self, text: &str) -> bool {
        self.peek().text == text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let is_there = self.is_at(text);
        self.at += usize::from(is_there);
        is_there
    }

    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.peek().is_not(&format!("`{text}`")) }
    }

    pub fn take(&mut self, kind: Kind, expected: &str) -> Result<Token<'t>> {
        if self.peek().kind == kind { Ok(self.advance()) } else { self.peek().is_not(expected) }
    }

    pub fn skip_newlines(&mut self) {
        while self.peek().kind == Kind::Newline {
            self.at += 1;
        }
    }

    pub fn bytes(&mut self) -> Result<Vec<u8>> {
        let token = self.take(Kind::String, "a string")?;
        unescape(&token.text[1..token.text.len() - 1]).map_or_else(|| token.error("unknown escape"), Ok)
    }
}

pub(super) fn is_name_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn first_token(text: &str) -> std::result::Result<(Kind, usize), String> {
    let first = text.chars().next().expect("something is left");
    Ok(match first {
        _ if text.starts_with("->") || text.starts_with("..") => (Kind::Punctuation, 2),
        '(' | ')' | '{' | '}' | '[' | ']' | ',' | ':' | '=' | '*' => (Kind::Punctuation, 1),
        '%' | '@' | '-' if word_length(&text[1..]) == 0 => return Err(format!("nothing follows `{first}`")),
        '%' => (Kind::Value, 1 + word_length(&text[1..])),
        '@' => (Kind::Symbol, 1 + word_length(&text[1..])),
        '-' | '0'..='9' => {
            let length = 1 + word_length(&text[1..]);
            let has_sign = text[..length].ends_with('e') && text[length..].starts_with(['-', '+']);
            (Kind::Number, if has_sign { length + 1 + word_length(&text[length + 1..]) } else { length })
        }
        '"' => {
            let mut is_escaped = true;
            let closes = |byte| {
                let was_escaped = std::mem::replace(&mut is_escaped, false);
                is_escaped = byte == b'\\' && !was_escaped;
                byte == b'"' && !was_escaped
            };
            (Kind::String, text.bytes().position(closes).ok_or("the string does not end")? + 1)
        }
        _ if is_name_character(first) => (Kind::Word, word_length(text)),
        _ => return Err(format!("unexpected `{first}`")),
    })
}

/// A word may hold single dots.
fn word_length(text: &str) -> usize {
    let belongs = |&(at, character): &(usize, char)| {
        is_name_character(character) || (character == '.' && text[at + 1..].starts_with(is_name_character))
    };
    text.char_indices().find(|place| !belongs(place)).map_or(text.len(), |(at, _)| at)
}

/// The inverse of `escape_ascii`.
fn unescape(text: &str) -> Option<Vec<u8>> {
    let (mut bytes, mut rest) = (Vec::new(), text.bytes());
    while let Some(byte) = rest.next() {
        bytes.push(match (byte == b'\\').then(|| rest.next()) {
            None => byte,
            Some(Some(b'n')) => b'\n',
            Some(Some(b'r')) => b'\r',
            Some(Some(b't')) => b'\t',
            Some(Some(b'x')) => {
                u8::from_str_radix(str::from_utf8(&[rest.next()?, rest.next()?]).ok()?, 16).ok()?
            }
            Some(other) => other.filter(|other| b"\\\"'".contains(other))?,
        });
    }
    Some(bytes)
}
