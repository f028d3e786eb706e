//! Cuts a file into declarations and bodies, through every branch of its conditionals.
//!
//! Two declarations that are taken for one only depend on more, so a passage ends only where that is sure.

use std::borrow::Cow;
use std::ops::Range;

use super::directives::{Macro, Test, is_sweeping, tests};
use super::words::{Word, is_class_key, is_specifier, past_decoration, text_at};
use crate::branches::Conditional as Directive;
use crate::lexer::{Kind, Lexer};

#[derive(Default)]
pub struct Passage<'a> {
    pub span: Range<usize>,
    /// Code that uses one of these names may mean it.
    pub declares: Vec<Cow<'a, str>>,
    /// Each name with its offset.
    pub uses: Vec<(Cow<'a, str>, usize)>,
    /// Those that a part of it stands under.
    pub conditionals: Vec<usize>,
    /// The class that it shapes, if it is a member and no plain function.
    pub part_of: Option<usize>,
    /// Code may depend on it without naming it, as on an operator.
    pub is_nameless: bool,
    /// It starts with a call of this name, which may be a macro that declares anything.
    pub opening_call: Option<Cow<'a, str>>,
}

/// An `#if` with all its branches.
pub struct Conditional<'a> {
    pub offset: usize,
    pub parent: Option<usize>,
    pub tests: Vec<(Cow<'a, str>, Test)>,
}

#[derive(Default)]
pub struct Text<'a> {
    pub passages: Vec<Passage<'a>>,
    pub conditionals: Vec<Conditional<'a>>,
    pub macros: Vec<Macro<'a>>,
}

/// A declaration that has not ended yet.
#[derive(Clone, Default)]
struct Open {
    passage: usize,
    /// Of brackets of any kind, but for a class's braces.
    depth: usize,
    /// Of the brackets of a template's parameters.
    angles: usize,
    words: usize,
    has_class_key: bool,
    is_enum: bool,
    is_namespace: bool,
    is_template: bool,
    has_equals: bool,
    is_in_initialiser: bool,
    /// Its closing brace ends it.
    has_body: bool,
}

/// Each branch of a conditional starts from the same.
#[derive(Clone, Default)]
struct Place {
    open: Option<Open>,
    /// For a class, its declaration. None for a namespace.
    scopes: Vec<Option<Open>>,
}

#[derive(Default)]
struct Cutter<'a> {
    text: Text<'a>,
    place: Place,
    /// The conditionals around, each with the place before it. An include guard has no number.
    around: Vec<(Option<usize>, Place)>,
    /// The bodies to come, the next one last. The first passages are theirs.
    bodies: Vec<(usize, Range<usize>)>,
}

/// `bodies` are the spans of functions' bodies, which get passages of their own.
pub fn cut<'a>(bytes: &'a [u8], bodies: &[Range<usize>]) -> Text<'a> {
    let mut cutter = Cutter::default();
    let mut sorted = bodies.to_vec();
    sorted.sort_by_key(|body| body.start);
    sorted.dedup_by(|later, earlier| later.start < earlier.end);
    cutter
        .text
        .passages
        .extend(sorted.iter().map(|span| Passage { span: span.clone(), ..Passage::default() }));
    cutter.bodies = sorted.into_iter().enumerate().rev().collect();

    // Code and directives take turns, and either may be empty.
    let mut runs = vec![Vec::new()];
    for token in Lexer::new(bytes) {
        match token.kind {
            Kind::DirectiveStart | Kind::DirectiveEnd => runs.push(Vec::new()),
            _ => runs.last_mut().expect("there is one").push(Word::of(&token)),
        }
    }
    let is_guarded = has_include_guard(&runs);
    for (number, words) in runs.iter().enumerate() {
        match number {
            1 if is_guarded => cutter.around.push((None, Place::default())),
            _ if number % 2 == 1 => cutter.take_directive(words),
            _ => cutter.take_code(words),
        }
    }
    cutter.text
}

fn has_include_guard(runs: &[Vec<Word>]) -> bool {
    let [before, test, between, definition, .., after] = runs else { return false };
    let mut depth = 0usize;
    let end = runs.iter().skip(1).step_by(2).position(|directive| {
        let kind = Directive::named(text_at(directive, 0).as_bytes());
        depth += usize::from(kind == Some(Directive::If));
        depth = depth.saturating_sub(usize::from(kind == Some(Directive::End)));
        depth == 0 || (depth == 1 && kind == Some(Directive::Else))
    });
    [before, between, after].iter().all(|code| code.is_empty())
        && (text_at(test, 0), text_at(definition, 0)) == ("ifndef", "define")
        && (text_at(test, 1), 2) == (text_at(definition, 1), definition.len())
        && end == Some(runs.len() / 2 - 1)
}

impl<'a> Cutter<'a> {
    fn conditional(&self) -> Option<usize> {
        self.around.last()?.0
    }

    fn take_directive(&mut self, directive: &[Word<'a>]) {
        let Some(name) = directive.first() else { return };
        match Directive::named(name.text.as_bytes()) {
            Some(Directive::If) => {
                let (parent, number) = (self.conditional(), self.text.conditionals.len());
                self.text.conditionals.push(Conditional {
                    offset: name.offset,
                    parent,
                    tests: tests(directive),
                });
                self.around.push((Some(number), self.place.clone()));
            }
            Some(Directive::Else) => {
                if let Some((Some(number), before)) = self.around.last() {
                    self.text.conditionals[*number].tests.extend(tests(directive));
                    self.place = before.clone();
                }
            }
            Some(Directive::End) => drop(self.around.pop()),
            None if matches!(&*name.text, "define" | "undef") => {
                self.text.macros.extend(Macro::read(directive, self.conditional()));
            }
            None if is_sweeping(directive) => {
                let mut passage = Passage { is_nameless: true, ..Passage::default() };
                directive[1..].iter().for_each(|word| passage.add(word, self.conditional()));
                self.text.passages.push(Passage { span: 0..0, ..passage });
            }
            None => {}
        }
    }

    fn take_code(&mut self, words: &[Word<'a>]) {
        let (conditional, mut at, mut previous) = (self.conditional(), 0, "");
        while let Some(word) = words.get(at) {
            while self.bodies.pop_if(|(_, span)| span.end <= word.offset).is_some() {
                self.place.open.take_if(|open| open.depth == 0 && !open.has_equals);
            }
            if let Some(end) = past_decoration(words, at).filter(|_| text_at(words, at + 1) != "namespace") {
                at = end;
                continue;
            }
            match self.bodies.last().filter(|(_, span)| span.contains(&word.offset)) {
                Some(&(body, _)) => self.text.passages[body].add(word, conditional),
                None => self.take_word(previous, word, &words[at + 1..]),
            }
            (at, previous) = (at + 1, &word.text);
        }
    }

    fn take_word(&mut self, previous: &str, word: &Word<'a>, rest: &[Word]) {
        let (conditional, text, next) = (self.conditional(), &*word.text, text_at(rest, 0));
        let Self { text: Text { passages, .. }, place: Place { open: current, scopes }, .. } = self;
        if text == "}" && current.as_ref().is_none_or(|open| open.depth == 0) {
            *current = scopes.pop().flatten();
            current.iter().for_each(|class| passages[class.passage].add(word, conditional));
            return;
        }
        let owner = scopes.last().and_then(|scope| Some(scope.as_ref()?.passage));
        let open = current.get_or_insert_with(|| {
            passages.push(Passage { span: word.offset..word.offset, part_of: owner, ..Passage::default() });
            Open { passage: passages.len() - 1, ..Open::default() }
        });
        let passage = &mut passages[open.passage];
        passage.add(word, conditional);

        if word.is_name() && open.declares(previous, rest) {
            let is_function = next == "(" && open.words > 0 && !passage.is_nameless;
            if owner.is_none() || is_function {
                passage.declares.push(word.text.clone());
            }
            passage.part_of.take_if(|_| is_function && previous != "~" && !open.has_class_key);
        }
        if open.words == 0 && word.is_name() && owner.is_none() && matches!(next, "(" | ";") {
            passage.opening_call = Some(word.text.clone());
        }
        open.words += usize::from(open.angles == 0 && !is_specifier(text) && text != "<");
        let is_outermost = open.depth == 0 && open.angles == 0;
        match text {
            "<" if open.depth == 0 && (previous == "template" || open.angles > 0) => open.angles += 1,
            ">" if open.depth == 0 && open.angles > 0 => open.angles -= 1,
            "{" if open.depth == 0 && (open.is_namespace || previous.starts_with('"')) => {
                passage.declares.clear();
                *current = None;
                scopes.push(None);
            }
            "{" if is_outermost
                && open.has_class_key
                && !open.is_enum
                && !open.has_equals
                && previous != ")" =>
            {
                scopes.push(current.take());
            }
            "(" | "{" => {
                let follows_head = matches!(previous, ")" | "const" | "override");
                open.has_body |=
                    is_outermost && text == "{" && follows_head && !open.has_equals && !open.is_enum;
                open.depth += 1;
            }
            ")" | "}" => {
                open.depth = open.depth.saturating_sub(1);
                current.take_if(|open| open.depth == 0 && open.has_body);
            }
            ";" if open.depth == 0 => *current = None,
            ":" if open.depth == 0
                && open.words == 1
                && matches!(previous, "public" | "protected" | "private") =>
            {
                passage.part_of = None;
                *current = None;
            }
            _ if !is_outermost => {}
            "=" if !passage.is_nameless => (open.has_equals, open.is_in_initialiser) = (true, true),
            "," => open.is_in_initialiser = false,
            "operator" | "virtual" => passage.is_nameless = true,
            "namespace" => {
                passage.is_nameless |= matches!(previous, "using" | "inline");
                open.is_namespace = true;
            }
            "template" => open.is_template = true,
            "enum" => open.is_enum = true,
            _ => open.has_class_key |= is_class_key(text),
        }
    }
}

impl Open {
    /// Whether a name between these words may be one that it declares.
    fn declares(&self, previous: &str, rest: &[Word]) -> bool {
        let next = text_at(rest, 0);
        if self.depth > 0 {
            return self.depth == 1
                && (self.is_enum
                    || (matches!(previous, "*" | "&" | "(") && next == ")")
                        && matches!(text_at(rest, 1), "(" | "["));
        }
        let is_type = (self.words == 0 || previous == ":")
            && (matches!(next, "*" | "&") || rest.first().is_some_and(|next| next.kind == Kind::Identifier));
        let is_scope = next == ":" && text_at(rest, 1) == ":";
        let is_in_type = next == ">" || (next == "<" && !(self.is_template && self.words > 0));
        !(self.angles > 0 || self.is_in_initialiser || is_type || is_scope || is_in_type)
    }
}

impl<'a> Passage<'a> {
    fn add(&mut self, word: &Word<'a>, conditional: Option<usize>) {
        self.span.end = self.span.end.max(word.offset + 1);
        if word.kind == Kind::Identifier {
            self.uses.push((word.text.clone(), word.offset));
        }
        if conditional.is_some() && self.conditionals.last() != conditional.as_ref() {
            self.conditionals.extend(conditional);
        }
    }
}
