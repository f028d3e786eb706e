//! The line of a source that a message is about.

use unicode_width::UnicodeWidthStr;

/// In bytes to either side of the caret. A generated source may have megabytes on one line.
const EXCERPT_REACH: usize = 160;

/// The numbered line, and a caret under the byte at `column`.
pub(crate) fn excerpt(contents: &[u8], line: u32, column: u32) -> Option<String> {
    let ends_line = |&at: &usize| {
        contents[at] == b'\n' || (contents[at] == b'\r' && contents.get(at + 1) != Some(&b'\n'))
    };
    let mut starts = [0].into_iter().chain((0..contents.len()).filter(ends_line).map(|at| at + 1));
    let start = starts.nth(line.checked_sub(1)? as usize)?;
    let bytes = &contents[start..starts.next().unwrap_or(contents.len())];
    let caret = Some(column.checked_sub(1)? as usize).filter(|&caret| caret <= bytes.len())?;
    let first = caret.saturating_sub(EXCERPT_REACH);
    let (before_caret, bytes) = (&bytes[first..caret], &bytes[first..bytes.len().min(caret + EXCERPT_REACH)]);
    let printable = |bytes| {
        String::from_utf8_lossy(bytes)
            .replace('\u{feff}', "")
            .replace('\t', "    ")
            .replace(char::is_control, " ")
    };
    let number = format!("{line:>5}");
    let margin = " ".repeat(number.len());
    let indent = " ".repeat(printable(before_caret).width());
    Some(format!("{number} | {}\n{margin} | {indent}^", printable(bytes).trim_end()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_caret_allows_for_tabs_and_multibyte_characters() {
        assert_eq!(excerpt("\tα = x;".as_bytes(), 1, 7).unwrap(), "    1 |     α = x;\n      |         ^");
    }

    #[test]
    fn any_line_end_counts_and_a_long_line_is_cut() {
        for text in ["a\nb\nc = x;\n", "a\r\nb\r\nc = x;\r\n", "a\rb\rc = x;\r"] {
            assert_eq!(excerpt(text.as_bytes(), 3, 3).unwrap(), "    3 | c = x;\n      |   ^");
        }
        assert!(excerpt(&[b'x'; 100_000], 1, 50_000).unwrap().len() < 4 * EXCERPT_REACH);
    }

    #[test]
    fn a_position_outside_the_file_has_no_excerpt() {
        for (line, column) in [(0, 1), (1, 0), (2, 1), (1, 9)] {
            assert_eq!(excerpt(b"int a;", line, column), None);
        }
    }
}
