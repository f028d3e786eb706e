//! Cuts a file into its declarations at namespace scope, with bodies and parameter lists emptied.

use super::words::{Word, is_builtin_type, is_identifier_at, text_at};

const LONGEST_NAMESPACE_NAME: usize = 64;

pub struct Declaration<'a> {
    pub words: Vec<Word<'a>>,
    pub is_global: bool,
}

pub fn split<'a>(words: &[Word<'a>], is_doubtful: &mut bool) -> Vec<Declaration<'a>> {
    let mut splitter = Splitter { words, closers: closers(words), ..Default::default() };
    let mut at = 0;
    while at < words.len() {
        at = splitter.take(at);
    }
    splitter.cut();
    *is_doubtful |= splitter.is_doubtful || !splitter.scopes_are_global.is_empty();
    splitter.declarations
}

/// For each opening bracket, where it is closed.
fn closers(words: &[Word]) -> Vec<Option<usize>> {
    let mut closers = vec![None; words.len()];
    for (opener, closer) in [("(", ")"), ("[", "]"), ("{", "}")] {
        let mut open = Vec::new();
        for (at, word) in words.iter().enumerate() {
            if word.text == opener {
                open.push(at);
            } else if let Some(start) = open.pop_if(|_| word.text == closer) {
                closers[start] = Some(at);
            }
        }
    }
    closers
}

fn is_decoration(text: &str) -> bool {
    matches!(text, "__host__" | "__device__" | "__global__" | "__constant__" | "__managed__" | "__noinline__")
        || matches!(text, "__extension__" | "__restrict" | "__restrict__" | "_Noreturn")
}

fn is_decoration_with_arguments(text: &str) -> bool {
    matches!(
        text,
        "__attribute__" | "__attribute" | "__declspec" | "__launch_bounds__" | "_Pragma" | "__pragma"
    ) || matches!(text, "alignas" | "_Alignas" | "static_assert" | "_Static_assert")
}

/// Whether parentheses after this keyword hold something other than parameters or arguments.
fn takes_operand(text: &str) -> bool {
    is_builtin_type(text) || matches!(text, "const" | "decltype" | "sizeof" | "alignof" | "requires")
}

#[derive(Default)]
struct Splitter<'s, 'a> {
    words: &'s [Word<'a>],
    closers: Vec<Option<usize>>,
    scopes_are_global: Vec<bool>,
    pending: Vec<Word<'a>>,
    pending_has_parentheses: bool,
    /// The latest `f(a, b) int`: which declaration it is in, and how long that is up to the `)`.
    old_style_head: Option<(usize, usize)>,
    declarations: Vec<Declaration<'a>>,
    is_doubtful: bool,
}

impl Splitter<'_, '_> {
    fn is_global(&self) -> bool {
        self.scopes_are_global.last().copied().unwrap_or(true)
    }

    fn cut(&mut self) {
        self.pending_has_parentheses = false;
        if !self.pending.is_empty() {
            let words = std::mem::take(&mut self.pending);
            self.declarations.push(Declaration { words, is_global: self.is_global() });
        }
    }

    fn past_group(&self, at: usize, opener: &str) -> Option<usize> {
        self.closers.get(at)?.filter(|_| self.words[at].text == opener).map(|closer| closer + 1)
    }

    /// Takes what starts at `at`, and says where to go on.
    fn take(&mut self, at: usize) -> usize {
        if let Some(past) = self.skip_decoration(at).or_else(|| self.enter_scope(at)) {
            return past;
        }
        let word = &self.words[at];
        match &*word.text {
            "{" => return self.take_braces(at),
            "(" => return self.take_parentheses(at),
            "}" => {
                self.cut();
                self.is_doubtful |= self.scopes_are_global.pop().is_none();
            }
            ";" if self.pending.is_empty() => {}
            ";" => {
                self.pending.push(word.clone());
                self.cut();
            }
            "__inline" | "__inline__" | "__forceinline" | "__forceinline__" => {
                self.pending.push(Word { text: "inline".into(), ..word.clone() });
            }
            _ => self.pending.push(word.clone()),
        }
        at + 1
    }

    fn skip_decoration(&mut self, at: usize) -> Option<usize> {
        let previous = self.pending.last().map_or("", |word| &word.text);
        match text_at(self.words, at) {
            "[" if text_at(self.words, at + 1) == "[" => self.past_group(at, "["),
            "static" | "inline" | "constexpr" if self.words[at].ends_branch => Some(at + 1),
            "extern" if text_at(self.words, at + 1) == "\"\"" && text_at(self.words, at + 2) != "{" => {
                Some(at + 2)
            }
            // The braces of a requires-expression would pass for a body.
            "requires" if matches!(previous, "requires" | "=") => {
                let past = self.past_group(self.past_group(at + 1, "(").unwrap_or(at + 1), "{")?;
                self.pending.push(Word::symbol("true"));
                Some(past)
            }
            text if is_decoration(text) => Some(at + 1),
            text if is_decoration_with_arguments(text) => self.past_group(at + 1, "("),
            _ => None,
        }
    }

    fn enter_scope(&mut self, at: usize) -> Option<usize> {
        let words = self.words;
        let (brace, is_global) = match text_at(words, at) {
            "extern" if text_at(words, at + 1) == "\"\"" => (at + 2, self.is_global()),
            "namespace" => {
                let mut rest = (at + 1..words.len()).take(LONGEST_NAMESPACE_NAME);
                (rest.find(|&at| matches!(text_at(words, at), "{" | ";" | "="))?, false)
            }
            _ => return None,
        };
        if text_at(words, brace) != "{" {
            return None;
        }
        self.pending.pop_if(|word| word.text == "inline");
        self.cut();
        // An anonymous namespace hides all but `extern "C"`, unless it is there under a condition.
        if let Some(past) = self.past_group(brace, "{").filter(|_| brace == at + 1) {
            let is_linkage = |pair: &[Word]| pair[0].text == "extern" && pair[1].text == "\"\"";
            self.is_doubtful |= words[brace..past].windows(2).any(is_linkage)
                || words[brace].ends_branch && words[past - 1].ends_branch;
            return Some(past);
        }
        self.scopes_are_global.push(is_global);
        Some(brace + 1)
    }

    fn take_parentheses(&mut self, at: usize) -> usize {
        self.pending_has_parentheses = true;
        let follows_name =
            self.pending.last().is_some_and(|word| word.is_identifier && !takes_operand(&word.text));
        let follows_group = self.pending.last().is_some_and(|word| word.text == ")");
        let holds_declarator = matches!(text_at(self.words, at + 1), "*" | "&");
        self.pending.push(self.words[at].clone());
        let Some(past) =
            self.past_group(at, "(").filter(|_| (follows_name || follows_group) && !holds_declarator)
        else {
            return at + 1;
        };
        self.pending.push(self.words[past - 1].clone());
        let inside = &self.words[at + 1..past - 1];
        let lists_names =
            inside.len() % 2 == 1 && inside.iter().skip(1).step_by(2).all(|word| word.text == ",");
        if lists_names && is_identifier_at(self.words, past) {
            self.old_style_head = Some((self.declarations.len(), self.pending.len()));
        }
        past
    }

    fn take_braces(&mut self, at: usize) -> usize {
        // A body with nothing before it follows the parameter declarations of a K&R definition.
        if let Some((index, length)) = self.old_style_head.take().filter(|_| self.pending.is_empty()) {
            if let Some(head) = self.declarations.drain(index..).next() {
                self.pending = head.words;
            }
            self.pending.truncate(length);
            self.pending_has_parentheses = true;
        }
        self.pending.extend([Word::symbol("{"), Word::symbol("}")]);
        let past = self.past_group(at, "{");
        self.is_doubtful |= past.is_none();
        let past = past.unwrap_or(at + 1);
        let next = text_at(self.words, past);
        let starts_declaration =
            is_identifier_at(self.words, past) && next != "catch" || matches!(next, ":" | "[");
        if self.pending_has_parentheses && starts_declaration {
            self.cut();
        }
        past
    }
}
