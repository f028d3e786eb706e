//! Joins the passages, conditionals and macros of a source's files by the names that they share.

use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Premise;
use super::directives::{Effect, Macro, Test};
use super::passages::Text;
use super::words::can_be_macro;

/// How deep one macro is followed into others, to find that it only decorates.
const DEEPEST_DECORATION: usize = 8;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Key<'a> {
    /// A file, and a number in it.
    Passage(usize, usize),
    Conditional(usize, usize),
    /// What the name stands for, wherever that is settled.
    Use(&'a str),
    /// What the files make it stand for.
    Meaning(&'a str),
    /// Whether the files define it as a macro.
    Definedness(&'a str),
    Premise(&'a str, Test),
}

#[derive(Default)]
pub struct Node {
    /// What it depends on. A passage's come with the offset that makes it so.
    pub edges: Vec<(usize, usize)>,
    pub premise: Option<Premise>,
}

pub struct Passage {
    pub node: usize,
    pub file: usize,
    pub span: Range<usize>,
    /// Any function may depend on it.
    pub is_ambient: bool,
}

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub passages: Vec<Passage>,
}

#[derive(Default)]
struct Builder<'a> {
    graph: Graph,
    ids: FxHashMap<Key<'a>, usize>,
    macros: FxHashMap<&'a str, Vec<&'a Macro<'a>>>,
    effects: FxHashMap<&'a str, Effect>,
}

pub fn join<'a>(texts: &'a [Text<'a>], is_predefined: impl Fn(&str) -> bool) -> Graph {
    let mut builder = Builder::default();
    for definition in texts.iter().flat_map(|text| &text.macros) {
        builder.macros.entry(&definition.name).or_default().push(definition);
    }
    for (file, text) in texts.iter().enumerate() {
        builder.add_passages(file, text);
        builder.add_conditionals(file, text);
        builder.add_macros(file, text);
    }
    let tested = builder.tested(texts);
    let used = builder.ids.keys().filter_map(|key| if let Key::Use(name) = key { Some(*name) } else { None });
    let mut used = Vec::from_iter(used);
    used.sort_unstable();
    for name in used {
        builder.link(Key::Use(name), Key::Meaning(name), 0);
        if tested.contains(name) || is_predefined(name) {
            builder.link(Key::Use(name), Key::Premise(name, Test::Value), 0);
        }
    }
    builder.graph
}

impl<'a> Builder<'a> {
    fn id(&mut self, key: Key<'a>) -> usize {
        *self.ids.entry(key).or_insert_with_key(|key| {
            let premise = match key {
                Key::Premise(name, test) if can_be_macro(name) => Some(Premise {
                    name: (*name).to_owned(),
                    test: test.clone(),
                    is_defined_in_files: self.macros.contains_key(name),
                }),
                _ => None,
            };
            self.graph.nodes.push(Node { edges: Vec::new(), premise });
            self.graph.nodes.len() - 1
        })
    }

    fn link(&mut self, from: Key<'a>, to: Key<'a>, offset: usize) {
        let (from, to) = (self.id(from), self.id(to));
        self.graph.nodes[from].edges.push((to, offset));
    }

    fn add_passages(&mut self, file: usize, text: &'a Text) {
        for (number, passage) in text.passages.iter().enumerate() {
            let (own, mut seen) = (|| Key::Passage(file, number), FxHashSet::default());
            for (name, offset) in passage.uses.iter().filter(|(name, _)| seen.insert(name)) {
                self.link(own(), Key::Use(name), *offset);
            }
            for &conditional in &passage.conditionals {
                self.link(own(), Key::Conditional(file, conditional), text.conditionals[conditional].offset);
            }
            // A copy of one of CUDA's own, for older devices, is never differentiated.
            for name in passage.declares.iter().filter(|name| *name != "atomicAdd") {
                self.link(Key::Meaning(name), own(), 0);
            }
            if let Some(class) = passage.part_of {
                self.link(Key::Passage(file, class), own(), passage.span.start);
            }
            let is_expanded =
                passage.opening_call.as_deref().is_some_and(|name| self.macros.contains_key(name));
            let is_in_doubt = !passage.conditionals.is_empty() || passage.span.is_empty();
            let is_ambient = is_expanded || (passage.is_nameless && passage.part_of.is_none() && is_in_doubt);
            let node = self.id(own());
            self.graph.passages.push(Passage { node, file, span: passage.span.clone(), is_ambient });
        }
    }

    fn add_conditionals(&mut self, file: usize, text: &'a Text) {
        for (number, conditional) in text.conditionals.iter().enumerate() {
            let mut targets = Vec::from_iter(conditional.parent.map(|parent| Key::Conditional(file, parent)));
            for (name, test) in &conditional.tests {
                targets.extend([Key::Premise(name, test.clone()), Key::Definedness(name)]);
                targets.extend((*test != Test::Defined).then_some(Key::Meaning(name)));
            }
            targets.into_iter().for_each(|target| self.link(Key::Conditional(file, number), target, 0));
        }
    }

    fn add_macros(&mut self, file: usize, text: &'a Text) {
        for Macro { name, uses, conditional, .. } in &text.macros {
            uses.iter().for_each(|used| self.link(Key::Meaning(name), Key::Use(used), 0));
            let Some(conditional) = *conditional else { continue };
            self.link(Key::Definedness(name), Key::Conditional(file, conditional), 0);
            if self.effect(name, DEEPEST_DECORATION) == Effect::Other {
                self.link(Key::Meaning(name), Key::Conditional(file, conditional), 0);
            }
        }
    }

    /// The one that all of a macro's definitions have.
    fn effect(&mut self, name: &'a str, depth: usize) -> Effect {
        if let Some(&known) = self.effects.get(name) {
            return known;
        }
        let definitions = self.macros.get(name).filter(|_| depth > 0).cloned().unwrap_or_default();
        let mut effects = definitions.iter().filter_map(|definition| {
            let effect = definition.effect?;
            let is_void = |used: &'a std::borrow::Cow<str>| self.effect(used, depth - 1) == Effect::Nothing;
            let holds = effect != Effect::Nothing || definition.uses.iter().all(is_void);
            Some(if holds { effect } else { Effect::Other })
        });
        let first = effects.next().unwrap_or(Effect::Other);
        let effect = if effects.all(|other| other == first) { first } else { Effect::Other };
        self.effects.insert(name, effect);
        effect
    }

    /// The names that conditionals test, themselves or through macros.
    fn tested(&self, texts: &'a [Text]) -> FxHashSet<&'a str> {
        let tests = texts.iter().flat_map(|text| &text.conditionals).flat_map(|own| &own.tests);
        let (mut tested, mut expanded, mut pending) =
            (FxHashSet::default(), FxHashSet::default(), Vec::new());
        for (name, test) in tests {
            tested.insert(&**name);
            pending.extend((*test != Test::Defined).then_some(&**name));
        }
        while let Some(name) = pending.pop() {
            if expanded.insert(name) {
                let definitions = self.macros.get(name).into_iter().flatten();
                pending.extend(definitions.flat_map(|definition| &definition.uses).map(|used| &**used));
            }
        }
        tested.extend(expanded);
        tested
    }
}
