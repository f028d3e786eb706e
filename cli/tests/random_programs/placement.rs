//! Spreads a program's definitions over a system header and two sources.
//!
//! A comment before a definition says where it goes. So the oracle compiles the text as it is, and the shrinker
//! moves a definition back to the main source by dropping a line.

use crate::random::Random;

const IN_SYSTEM_HEADER: &str = "// In a system header.\n";
const IN_LIBRARY: &str = "// Declared in a system header, and defined in another source.\n";
const IN_OTHER_SOURCE: &str = "// In another source.\n";

/// For a library's functions: the names of standard ones, and names that suggest output.
const MISLEADING_NAMES: [&str; 11] = [
    "lerp",
    "compute_next",
    "forward",
    "hypot",
    "put_cells",
    "atan2",
    "footprint",
    "midpoint",
    "print_rate",
    "fdim",
    "output",
];

/// Marks the globals and the first callees, so that no code calls into the main source. gradsmith would parse that
/// again, which costs a batch a tenth of its time.
pub fn scatter(random: &Random, text: &str, has_other_source: bool, has_system_header: bool) -> String {
    let definitions: Vec<&str> = text.split_inclusive("\n\n").collect();
    let callees = definitions.iter().filter(|definition| !is_global(definition)).count() - 1;
    let in_header = if has_system_header { random.between(1, callees) } else { 0 };
    let moved = if has_other_source { random.between(in_header.max(1), callees) } else { in_header };
    let mut names = MISLEADING_NAMES.iter().cycle().skip(random.below(MISLEADING_NAMES.len()));
    let (mut marked, mut renamed, mut callee) = (String::new(), Vec::new(), 0);
    for definition in definitions {
        callee += usize::from(!is_global(definition));
        if is_global(definition) {
            marked += if has_other_source { IN_OTHER_SOURCE } else { "" };
        } else if callee <= in_header {
            marked += if has_other_source && !random.one_in(4) { IN_LIBRARY } else { IN_SYSTEM_HEADER };
            let name = definition.split([' ', '(']).nth(1).filter(|_| !random.one_in(4));
            renamed.extend(name.zip(names.next()));
        } else if callee <= moved {
            marked += IN_OTHER_SOURCE;
        }
        marked += definition;
    }
    renamed.into_iter().fold(marked, |text, (old, new)| text.replace(old, new))
}

pub fn uses_system_header(text: &str) -> bool {
    text.contains(IN_SYSTEM_HEADER) || text.contains(IN_LIBRARY)
}

pub fn uses_other_source(text: &str) -> bool {
    text.contains(IN_OTHER_SOURCE) || text.contains(IN_LIBRARY)
}

/// A program's share of each file, which may be empty. Both sources include the header.
#[derive(Default)]
pub struct Parts {
    pub system_header: String,
    pub other_source: String,
    pub main_source: String,
}

impl Parts {
    pub fn of(text: &str) -> Self {
        let mut parts = Self::default();
        for paragraph in text.split("\n\n").map(|paragraph| format!("{}\n\n", paragraph.trim())) {
            let marks = [IN_SYSTEM_HEADER, IN_LIBRARY, IN_OTHER_SOURCE];
            let mark = marks.into_iter().find(|mark| paragraph.starts_with(mark)).unwrap_or_default();
            let definition = &paragraph[mark.len()..];
            if !definition.trim().is_empty() {
                parts.add(mark, definition);
            }
        }
        if !uses_system_header(text) {
            parts.system_header.clear();
        }
        if !uses_other_source(text) {
            parts.other_source.clear();
        }
        parts
    }

    fn add(&mut self, mark: &str, definition: &str) {
        let declaration = match definition.split_once(" {") {
            Some((head, _)) => format!("{head};\n\n"),
            None => format!("extern {definition}"),
        };
        if mark == IN_LIBRARY || is_global(definition) {
            self.system_header += &declaration;
        }
        match mark {
            IN_SYSTEM_HEADER => self.system_header += &format!("inline {definition}"),
            IN_LIBRARY => self.other_source += definition,
            IN_OTHER_SOURCE => {
                self.other_source += definition;
                self.main_source += &declaration;
            }
            _ => {
                self.other_source += &declaration;
                self.main_source += definition;
            }
        }
    }
}

fn is_global(definition: &str) -> bool {
    !definition.contains(" {")
}
