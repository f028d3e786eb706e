//! Chooses identifiers that clash with none in scope.

use rustc_hash::{FxHashMap, FxHashSet};

/// Those that C, or an older C++, lets a variable have.
pub(crate) const KEYWORDS: &str = "alignas alignof and and_eq asm bitand bitor bool catch char8_t char16_t char32_t class \
    co_await co_return co_yield compl concept const_cast consteval constexpr constinit decltype delete dynamic_cast \
    explicit export false friend mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected \
    public reinterpret_cast requires static_assert static_cast template this thread_local throw true try typeid \
    typename using virtual wchar_t xor xor_eq";

const KEYWORDS_OF_C: &str = "auto break case char const continue default do double else enum extern float for goto \
    if inline int long register restrict return short signed sizeof static struct switch typedef typeof union \
    unsigned void volatile while";

/// In C or in C++.
pub fn is_keyword(name: &str) -> bool {
    KEYWORDS.split(' ').chain(KEYWORDS_OF_C.split(' ')).any(|keyword| keyword == name)
}

#[derive(Default)]
pub(crate) struct Names<'a> {
    outer: Option<&'a Names<'a>>,
    taken: FxHashSet<String>,
    /// In the order of their declarations, each with the stem that it was made from.
    declared: Vec<(String, String)>,
    /// How many names in scope were made from each stem.
    counts: FxHashMap<String, usize>,
    temporaries: usize,
}

impl<'a> Names<'a> {
    pub fn within(outer: &'a Names<'a>) -> Names<'a> {
        Names { outer: Some(outer), ..Names::default() }
    }

    pub fn reserve(&mut self, name: &str) {
        self.taken.insert(name.into());
    }

    fn is_taken(&self, name: &str) -> bool {
        self.taken.contains(name) || self.outer.is_some_and(|outer| outer.is_taken(name))
    }

    /// `stem`, or else `stem_2`, `stem_3` and so on. With no stem: `t1`, `t2`.
    pub fn declare(&mut self, stem: Option<&str>) -> String {
        loop {
            let name = match stem {
                Some(stem) => {
                    let count = self.counts.entry(stem.into()).or_default();
                    *count += 1;
                    if *count == 1 { stem.to_owned() } else { format!("{stem}_{count}") }
                }
                None => {
                    self.temporaries += 1;
                    format!("t{}", self.temporaries)
                }
            };
            let is_free = !self.is_taken(&name);
            let own = if is_free { name.clone() } else { String::new() };
            self.declared.push((own, stem.unwrap_or_default().into()));
            if is_free {
                self.taken.insert(name.clone());
                return name;
            }
        }
    }

    pub fn open_scope(&self) -> usize {
        self.declared.len()
    }

    pub fn close_scope(&mut self, opened: usize) {
        for (name, stem) in self.declared.drain(opened..) {
            self.taken.remove(&name);
            self.counts.entry(stem).and_modify(|count| *count -= 1);
        }
    }
}

pub(crate) fn is_identifier_character(character: char) -> bool {
    character == '_' || character == '$' || character.is_ascii_alphanumeric() || !character.is_ascii()
}

/// An identifier for a function's name, which may be that of an operator or a destructor.
pub(crate) fn identifier(name: &str) -> String {
    let mut words = String::new();
    for character in name.chars() {
        let word = match character {
            _ if is_identifier_character(character) => {
                words.push(character);
                continue;
            }
            '+' => "plus",
            '-' => "minus",
            '*' => "star",
            '/' => "slash",
            '=' => "equal",
            '<' => "less",
            '>' => "greater",
            '(' => "call",
            '[' => "subscript",
            '~' => "destroy_",
            ')' | ']' => continue,
            _ => "",
        };
        if !words.is_empty() && !words.ends_with('_') {
            words.push('_');
        }
        words.push_str(word);
    }
    words
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_free_again_after_its_scope() {
        let mut names = Names::default();
        names.reserve("x_2");
        assert_eq!(names.declare(Some("x")), "x");
        let scope = names.open_scope();
        assert_eq!([names.declare(Some("x")), names.declare(Some("i"))], ["x_3", "i"]);
        names.close_scope(scope);
        assert_eq!([names.declare(Some("x")), names.declare(Some("i"))], ["x_3", "i"]);
    }

    #[test]
    fn operators_become_words() {
        assert_eq!(identifier("operator*=_pullback"), "operator_star_equal_pullback");
        assert_eq!(identifier("operator()_forward"), "operator_call_forward");
        assert_eq!(identifier("~Grid_copy"), "destroy_Grid_copy");
    }
}
