//! Reads with tree-sitter what one declaration defines.

use std::ops::ControlFlow;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::Definition;
use super::words::{Word, looks_like_macro, text_at};

const LONGEST_DECLARATION: usize = 2000;
/// For one file, in tree-sitter's progress reports. Counted, not timed, so that results are repeatable.
const EFFORT: usize = 50_000;
/// Error recovery makes few reports for the time it takes.
const EFFORT_OF_AN_ERROR: usize = 10;
/// Makes an identifier of a C++ keyword that names a C function.
const KEYWORD_ESCAPE: &str = "$$";

pub struct Reader {
    parser: Parser,
    effort_left: usize,
}

impl Reader {
    pub fn new() -> Self {
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_cpp::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
        Self { parser, effort_left: EFFORT }
    }

    pub fn read(&mut self, words: &[Word], is_doubtful: &mut bool) -> Vec<Definition> {
        // The grammar takes these for initialisers, except on constructors and destructors.
        if let [head @ .., equals, body, _] = words
            && equals.text == "="
            && matches!(&*body.text, "default" | "delete")
        {
            let defined = [head, &["{", "}"].map(Word::symbol)].concat();
            return if body.text == "default" { self.read(&defined, is_doubtful) } else { Vec::new() };
        }
        match (text_at(words, 0), text_at(words, 1)) {
            ("" | "typedef" | "using" | "namespace", _) | ("extern", "template") => {
                *is_doubtful |= words.last().is_none_or(|last| last.text != ";");
                return Vec::new();
            }
            ("template", "class" | "struct" | "union") if !words.iter().any(|word| word.text == "(") => {
                // It defines members that are not written here. As a constructor, its name can be read.
                *is_doubtful = true;
                let call = ["(", ")", ";"].map(Word::symbol);
                let name = words.get(2..words.len() - 1).unwrap_or_default();
                return self.read(&[&[Word::symbol("template void ")], name, &call].concat(), is_doubtful);
            }
            _ => {}
        }
        let source = spell(words);
        let Some(tree) = (words.len() <= LONGEST_DECLARATION).then(|| self.parse(&source)).flatten() else {
            *is_doubtful = true;
            return Vec::new();
        };
        let mut search = Search { source: &source, definitions: Vec::new(), is_doubtful: false };
        search.run(tree.root_node());
        *is_doubtful |= search.is_doubtful || tree.root_node().has_error();
        search.definitions
    }

    fn parse(&mut self, source: &str) -> Option<Tree> {
        self.effort_left = self.effort_left.checked_sub(1)?;
        let mut spend = |state: &ParseState| {
            let effort = if state.has_error() { EFFORT_OF_AN_ERROR } else { 1 };
            self.effort_left = self.effort_left.saturating_sub(effort);
            if self.effort_left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut text_from = |at: usize, _| source.as_bytes().get(at..).unwrap_or_default();
        self.parser.parse_with_options(
            &mut text_from,
            None,
            Some(ParseOptions::new().progress_callback(&mut spend)),
        )
    }
}

fn is_only_reserved_in_cpp(text: &str) -> bool {
    matches!(
        text,
        "new" | "delete" | "class" | "template" | "typename" | "namespace" | "using" | "this" | "try"
    ) || matches!(
        text,
        "friend" | "virtual" | "explicit" | "mutable" | "concept" | "and" | "or" | "not" | "xor"
    )
}

fn spell(words: &[Word]) -> String {
    let mut source = String::new();
    for (at, word) in words.iter().enumerate() {
        let previous = words[..at].last();
        if word.is_spaced || word.is_identifier && previous.is_some_and(|previous| previous.is_identifier) {
            source.push(' ');
        }
        if text_at(words, at + 1) == "("
            && is_only_reserved_in_cpp(&word.text)
            && previous.is_some_and(|word| word.text == "*" || word.is_identifier && word.text != "operator")
        {
            source.push_str(KEYWORD_ESCAPE);
        }
        source.push_str(&word.text);
    }
    source
}

fn children(node: Node) -> Vec<Node> {
    node.children(&mut node.walk()).collect()
}

struct Search<'a> {
    source: &'a str,
    definitions: Vec<Definition>,
    is_doubtful: bool,
}

impl Search<'_> {
    fn text(&self, node: Node) -> &str {
        self.source.get(node.byte_range()).unwrap_or_default()
    }

    fn run(&mut self, root: Node) {
        let mut stack = vec![(root, false)];
        while let Some((node, is_template)) = stack.pop() {
            match node.kind() {
                "function_definition" | "template_instantiation" => self.add(node, node, is_template),
                "translation_unit" | "template_declaration" | "ERROR" => {
                    let parameters = node.child_by_field_name("parameters");
                    let is_template =
                        is_template || parameters.is_some_and(|list| list.named_child_count() > 0);
                    stack.extend(children(node).into_iter().rev().map(|child| (child, is_template)));
                }
                // Only an error leaves it without a declaration around it.
                "function_declarator" if self.source.ends_with('}') => self.add(root, node, is_template),
                "expression_statement" | "compound_statement" | "labeled_statement" => {
                    self.is_doubtful = true
                }
                _ => {}
            }
        }
    }

    fn add(&mut self, declaration: Node, declarator: Node, is_template: bool) {
        let specifiers = children(declaration);
        let has = |keyword| specifiers.iter().any(|&specifier| self.text(specifier) == keyword);
        let is_static = has("static");
        let is_inline = is_template || has("inline") || has("constexpr") || has("consteval");
        let Some((name, qualifier)) = self.name_of(declarator) else {
            self.is_doubtful = true;
            return;
        };
        // `NAME(x) {}` lacks a type and `MACRO A::A() {}` has one too many.
        let has_type = declaration.child_by_field_name("type").is_some();
        let lacks_type = !has_type && qualifier.is_none();
        self.is_doubtful |= lacks_type || has_type && qualifier.as_ref() == Some(&name);
        if !(is_static || lacks_type && looks_like_macro(&name)) {
            self.definitions.push(Definition { name, qualifier, is_inline });
        }
    }

    /// The name and its last qualifier.
    fn name_of(&self, mut node: Node) -> Option<(String, Option<String>)> {
        let mut qualifier = None;
        loop {
            node = match node.kind() {
                "identifier" | "type_identifier" | "field_identifier" => {
                    return Some((self.text(node).trim_start_matches(KEYWORD_ESCAPE).to_owned(), qualifier));
                }
                "operator_name" | "operator_cast" => return Some(("operator".to_owned(), qualifier)),
                "qualified_identifier" => {
                    // The parser makes up a `::` between two names that it cannot place.
                    let is_written = !children(node).iter().any(Node::is_missing);
                    let scope = node.child_by_field_name("scope").filter(|_| is_written);
                    let scope = scope.map(|scope| scope.child_by_field_name("name").unwrap_or(scope));
                    qualifier = scope.map(|scope| self.text(scope).to_owned());
                    node.child_by_field_name("name")?
                }
                "template_function" | "template_method" => node.child_by_field_name("name")?,
                "reference_declarator"
                | "parenthesized_declarator"
                | "destructor_name"
                | "dependent_name" => children(node).into_iter().rfind(Node::is_named)?,
                kind => {
                    let inner = node.child_by_field_name("declarator")?;
                    // No function returns a function, so this is `PREFIX(f)(double x)`.
                    if kind == "function_declarator" && inner.kind() == kind {
                        return None;
                    }
                    inner
                }
            };
        }
    }
}
