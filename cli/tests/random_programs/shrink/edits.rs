//! Ways to make a program's text shorter. They know only its brackets and lines: the judge tells which make sense.

use std::ops::Range;

#[derive(Clone)]
pub struct Edit {
    range: Range<usize>,
    replacement: String,
}

impl Edit {
    fn new(range: Range<usize>, replacement: &str) -> Self {
        Self { range, replacement: replacement.into() }
    }

    pub fn saving(&self) -> usize {
        self.range.len().saturating_sub(self.replacement.len())
    }

    pub fn overlaps(&self, other: &Edit) -> bool {
        self.range.start < other.range.end && other.range.start < self.range.end
    }
}

/// No two may overlap.
pub fn apply(text: &str, edits: &[Edit]) -> String {
    let (mut edits, mut text) = (edits.to_vec(), text.to_owned());
    edits.sort_by_key(|edit| edit.range.start);
    for edit in edits.into_iter().rev() {
        text.replace_range(edit.range, &edit.replacement);
    }
    text
}

/// Drops a statement, a block or a function, or keeps only the body of one.
pub fn of_statements(text: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    for line in lines(text) {
        let own = text[line.clone()].trim();
        if own.ends_with('{') {
            let open = line.end - 2;
            let close = closing(text, open);
            let (whole, last_line) = (line.start..close + 2, text[..close].rfind('\n').unwrap() + 1);
            edits.extend([Edit::new(whole.clone(), ""), Edit::new(whole, &text[line.end..last_line])]);
        } else if !own.is_empty() && own != "}" {
            edits.push(Edit::new(line.clone(), ""));
            if own.starts_with("if (") || own.starts_with("for (") {
                let start = line.end - 1 - own.len();
                edits.push(Edit::new(start..closing(text, start + own.find('(').unwrap()) + 2, ""));
            }
        }
    }
    edits.retain(|edit| edit.saving() > 0);
    edits
}

/// Drops an operand, or puts an operand or a constant in the place of its expression.
pub fn of_expressions(text: &str) -> Vec<Edit> {
    let mut edits = Vec::new();
    for (open, bracket) in text.match_indices(['(', '[']) {
        let inside = open + 1..closing(text, open);
        let name = text[..open].trim_end_matches(|part: char| part.is_alphanumeric() || "_:".contains(part));
        let parts = operands(text, inside.clone());
        if !text[name.len()..].starts_with("for (") && !text[inside.clone()].contains(';') {
            edits.extend(without_one(&parts));
            if bracket == "[" {
                edits.extend(["1", "i"].map(|index| Edit::new(inside.clone(), index)));
            } else {
                let kept = parts.iter().map(|part| &text[part.clone()]).chain(["0.7"]);
                edits.extend(kept.map(|kept| Edit::new(name.len()..inside.end + 1, kept)));
            }
        }
    }
    for (at, sign) in text.match_indices("= ").chain(text.match_indices("return ")) {
        let start = at + sign.len();
        let right_side = start..top_level(text, start).find(|&at| ";,)]}".contains(&text[at..=at])).unwrap();
        edits.extend(without_one(&operands(text, right_side.clone())));
        edits.push(Edit::new(right_side, "a"));
    }
    edits.retain(|edit| edit.saving() > 0);
    edits
}

/// Each with its line break.
fn lines(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.split_inclusive('\n').scan(0, |end, line| {
        *end += line.len();
        Some(*end - line.len()..*end)
    })
}

/// The positions from `start` on that are in no bracket that opens there or later.
fn top_level(text: &str, start: usize) -> impl Iterator<Item = usize> {
    let mut depth = 0;
    (start..text.len()).filter(move |&at| {
        let is_outside = depth == 0;
        match text.as_bytes()[at] {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth -= 1,
            _ => {}
        }
        is_outside
    })
}

fn closing(text: &str, open: usize) -> usize {
    top_level(text, open + 1).find(|&at| b")]}".contains(&text.as_bytes()[at])).expect("brackets match")
}

fn operands(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    const OPERATORS: [&str; 10] = [", ", " + ", " - ", " * ", " / ", " % ", " ? ", " : ", " && ", " || "];
    let (mut parts, mut start) = (Vec::new(), range.start);
    for at in top_level(text, range.start).take_while(|&at| at < range.end) {
        if let Some(operator) =
            OPERATORS.iter().find(|&operator| at >= start && text[at..].starts_with(operator))
        {
            parts.push(start..at);
            start = at + operator.len();
        }
    }
    parts.push(start..range.end);
    parts
}

/// Each goes with the operator before it, and the first with the one after it.
fn without_one(parts: &[Range<usize>]) -> impl Iterator<Item = Edit> {
    let first = parts.get(1).map(|second| parts[0].start..second.start);
    let others = parts.windows(2).map(|pair| pair[0].end..pair[1].end);
    first.into_iter().chain(others).map(|range| Edit::new(range, ""))
}
