//! Splits any bytes into preprocessing tokens.

use std::borrow::Cow;

use crate::splices::{count_line_ends, is_blank, past_line_end, past_splice, without_splices};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
const LONGEST_RAW_DELIMITER: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Identifier,
    Number,
    /// A string or character, perhaps cut short by the line end.
    Literal,
    RawString,
    /// The operand of an include, with its delimiters.
    HeaderName,
    /// One byte: `is_spaced` tells `++` from `+ +`.
    Punctuation,
    /// A `#` or `%:` that does not start a directive.
    Hash,
    DirectiveStart,
    DirectiveName,
    /// The line end; empty at the end of the file.
    DirectiveEnd,
}

#[derive(Clone, Copy)]
pub struct Token<'a> {
    pub kind: Kind,
    pub is_spaced: bool,
    pub line: usize,
    pub end: usize,
    written: &'a [u8],
    is_spliced: bool,
}

impl<'a> Token<'a> {
    pub fn start(&self) -> usize {
        self.end - self.written.len()
    }

    #[inline]
    pub fn text(&self) -> Cow<'a, [u8]> {
        if self.is_spliced { without_splices(self.written).into() } else { self.written.into() }
    }
}

/// Where the next token stands.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    LineStart,
    Code,
    DirectiveName,
    Directive,
    AfterHasInclude,
    HeaderName,
}

pub struct Lexer<'a> {
    bytes: &'a [u8],
    at: usize,
    line: usize,
    place: Place,
    /// A comment or raw string had no end, so the tokens do not tell the whole file.
    pub met_unclosed_text: bool,
}

static IS_WORD_BYTE: [bool; 256] = {
    let mut table = [true; 256];
    let mut byte = 0u8;
    while byte < 0x80 {
        table[byte as usize] = byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$';
        byte += 1;
    }
    table
};

fn is_word_byte(byte: u8) -> bool {
    IS_WORD_BYTE[byte as usize]
}

impl<'a> Lexer<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let at = if bytes.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        Self { bytes, at, line: 1, place: Place::LineStart, met_unclosed_text: false }
    }

    fn is_in_directive(&self) -> bool {
        !matches!(self.place, Place::LineStart | Place::Code)
    }

    /// The next byte, after stepping over splices.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        while let Some(past) = past_splice(self.bytes, self.at) {
            self.at = past;
            self.line += 1;
        }
        self.bytes.get(self.at).copied()
    }

    #[inline]
    fn eat(&mut self, is_wanted: impl Fn(u8) -> bool) -> bool {
        let is_eaten = self.peek().is_some_and(is_wanted);
        self.at += usize::from(is_eaten);
        is_eaten
    }

    /// Goes back if `scan` fails.
    #[inline]
    fn attempt(&mut self, scan: impl FnOnce(&mut Self) -> bool) -> bool {
        let before = (self.at, self.line);
        let is_done = scan(self);
        if !is_done {
            (self.at, self.line) = before;
        }
        is_done
    }

    /// Skips whitespace and comments, but not the line end of a directive. Says whether there were any.
    #[inline]
    fn skip_space(&mut self) -> bool {
        let mut is_spaced = false;
        loop {
            match self.peek() {
                Some(byte) if is_blank(byte) => self.at += 1,
                Some(b'\n' | b'\r') if !self.is_in_directive() => {
                    self.skip_line_end();
                    self.place = Place::LineStart;
                }
                Some(b'/') if self.attempt(Self::skip_comment) => {}
                _ => return is_spaced,
            }
            is_spaced = true;
        }
    }

    fn skip_line_end(&mut self) {
        self.at = past_line_end(self.bytes, self.at).unwrap_or(self.at);
        self.line += 1;
    }

    fn skip_comment(&mut self) -> bool {
        self.at += 1;
        if self.eat(|byte| byte == b'/') {
            loop {
                let rest = &self.bytes[self.at..];
                self.at += memchr::memchr3(b'\n', b'\r', b'\\', rest).unwrap_or(rest.len());
                if !self.eat(|byte| byte != b'\n' && byte != b'\r') {
                    return true;
                }
            }
        }
        if !self.eat(|byte| byte == b'*') {
            return false;
        }
        while let Some(offset) = memchr::memchr3(b'*', b'\n', b'\r', &self.bytes[self.at..]) {
            self.at += offset;
            if !self.eat(|byte| byte == b'*') {
                self.skip_line_end();
            } else if self.eat(|byte| byte == b'/') {
                return true;
            }
        }
        // An unclosed comment is an error, which must not pass for whitespace.
        self.at = self.bytes.len();
        self.met_unclosed_text = true;
        true
    }

    #[inline]
    fn skip_word(&mut self) {
        loop {
            self.at += self.bytes[self.at..].iter().take_while(|&&byte| is_word_byte(byte)).count();
            if self.bytes.get(self.at) != Some(&b'\\') || !self.attempt(|lexer| lexer.eat(is_word_byte)) {
                return;
            }
        }
    }

    fn skip_number(&mut self) {
        while self.attempt(|lexer| {
            if lexer.eat(|byte| byte == b'\'') {
                lexer.eat(is_word_byte)
            } else {
                lexer.eat(|byte| byte == b'.' || is_word_byte(byte))
            }
        }) {}
    }

    /// Says whether `closer` came before the line end. If not, stops before the trailing blanks.
    fn skip_quoted(&mut self, closer: u8, has_escapes: bool) -> bool {
        let mut last_visible = (self.at, self.line);
        let mut is_escaped = false;
        while let Some(byte) = self.peek().filter(|&byte| byte != b'\n' && byte != b'\r') {
            self.at += 1;
            if byte == closer && !is_escaped {
                return true;
            }
            is_escaped = has_escapes && byte == b'\\' && !is_escaped;
            if !is_blank(byte) {
                last_visible = (self.at, self.line);
            }
        }
        (self.at, self.line) = last_visible;
        false
    }

    fn skip_raw_string(&mut self) -> bool {
        // Searching again after a failure would take quadratic time.
        if self.met_unclosed_text || !self.eat(|byte| byte == b'"') {
            return false;
        }
        let rest = &self.bytes[self.at..];
        let fits = |byte: &&u8| byte.is_ascii_graphic() && !b"()\\".contains(byte);
        let length = rest.iter().take(LONGEST_RAW_DELIMITER).take_while(fits).count();
        if rest.get(length) != Some(&b'(') {
            return false;
        }
        let closer = [b")", &rest[..length], b"\""].concat();
        let Some(offset) = memchr::memmem::find(rest, &closer) else {
            self.met_unclosed_text = true;
            return false;
        };
        self.line += count_line_ends(&rest[..offset]);
        self.at += offset + closer.len();
        true
    }

    fn is_raw_prefix(&self, start: usize) -> bool {
        self.bytes[self.at - 1] == b'R'
            && matches!(&*without_splices(&self.bytes[start..self.at]), b"R" | b"LR" | b"uR" | b"UR" | b"u8R")
    }

    #[inline]
    fn scan(&mut self, first: u8) -> Kind {
        let start = self.at;
        self.at += 1;
        match first {
            b'0'..=b'9' => {
                self.skip_number();
                Kind::Number
            }
            _ if is_word_byte(first) => {
                self.skip_word();
                if self.is_raw_prefix(start) && self.attempt(Self::skip_raw_string) {
                    Kind::RawString
                } else if self.place == Place::DirectiveName {
                    Kind::DirectiveName
                } else {
                    Kind::Identifier
                }
            }
            b'"' | b'<' if self.place == Place::HeaderName => {
                let is_closed = self.skip_quoted(if first == b'<' { b'>' } else { b'"' }, false);
                if is_closed { Kind::HeaderName } else { Kind::Literal }
            }
            b'"' | b'\'' => {
                self.skip_quoted(first, true);
                Kind::Literal
            }
            b'%' if !self.attempt(|lexer| lexer.eat(|byte| byte == b':')) => Kind::Punctuation,
            b'#' | b'%' if self.place == Place::LineStart => Kind::DirectiveStart,
            b'#' | b'%' => Kind::Hash,
            _ => Kind::Punctuation,
        }
    }

    #[inline]
    fn place_after(&self, token: &Token) -> Place {
        match token.kind {
            Kind::DirectiveStart => Place::DirectiveName,
            Kind::DirectiveEnd => Place::LineStart,
            _ if !self.is_in_directive() => Place::Code,
            kind => match (kind, &*token.text()) {
                (Kind::DirectiveName, b"include" | b"include_next" | b"import" | b"embed") => {
                    Place::HeaderName
                }
                (Kind::Identifier, b"__has_include" | b"__has_include_next" | b"__has_embed") => {
                    Place::AfterHasInclude
                }
                (Kind::Punctuation, b"(") if self.place == Place::AfterHasInclude => Place::HeaderName,
                _ => Place::Directive,
            },
        }
    }
}

impl<'a> Iterator for Lexer<'a> {
    type Item = Token<'a>;

    #[inline]
    fn next(&mut self) -> Option<Token<'a>> {
        let is_spaced = self.skip_space();
        let (start, line) = (self.at, self.line);
        let kind = match self.bytes.get(start) {
            None if !self.is_in_directive() => return None,
            None | Some(b'\n' | b'\r') => {
                self.skip_line_end();
                Kind::DirectiveEnd
            }
            Some(&first) => self.scan(first),
        };
        let is_spliced = self.line != line && !matches!(kind, Kind::RawString | Kind::DirectiveEnd);
        let token =
            Token { kind, is_spaced, line, end: self.at, written: &self.bytes[start..self.at], is_spliced };
        self.place = self.place_after(&token);
        Some(token)
    }
}
