//! Make's rules, in which compilers and build steps list the files that they read.

use std::ffi::OsString;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

/// The prerequisites of the first rule in a depfile. With `-MP`, an empty one follows for each header.
pub fn read_depfile(rule: &[u8]) -> Vec<OsString> {
    let (mut words, mut word, mut rest) = (Vec::new(), Vec::new(), rule);
    while !rest.is_empty() {
        let (backslashes, after) = rest.split_at(rest.iter().take_while(|&&byte| byte == b'\\').count());
        let count = backslashes.len();
        if count == 0 && (after.starts_with(b"\n") || after.starts_with(b"\r\n")) {
            words.push(word);
            break;
        }
        // How many of them stand for themselves, and the byte that follows unless the word ends.
        let (kept, byte, after) = match after {
            [blank @ (b' ' | b'\t'), after @ ..] => (count / 2, (count % 2 == 1).then_some(*blank), after),
            [b'\r', b'\n', after @ ..] | [b'\n', after @ ..] => (count.saturating_sub(1), None, after),
            [escaped @ (b'#' | b':'), after @ ..] => (count.saturating_sub(1), Some(*escaped), after),
            [b'$', byte @ b'$', after @ ..] | [byte, after @ ..] => (count, Some(*byte), after),
            [] => (count, None, after),
        };
        word.extend(backslashes[..kept].iter().copied().chain(byte));
        if byte.is_none() || after.is_empty() {
            words.push(std::mem::take(&mut word));
        }
        rest = after;
    }
    // Each `-MT` adds a target, and nvcc sets the colon apart.
    let prerequisites = words.into_iter().skip_while(|word| !word.ends_with(b":")).skip(1);
    prerequisites.filter(|word| !word.is_empty()).map(OsString::from_vec).collect()
}

pub fn depfile_text(target: &Path, prerequisites: impl IntoIterator<Item: AsRef<Path>>) -> Vec<u8> {
    let mut rule = [escaped(target), b":".into()].concat();
    for path in prerequisites {
        rule.extend([b" \\\n  ".into(), escaped(path.as_ref())].concat());
    }
    rule.push(b'\n');
    rule
}

fn escaped(path: &Path) -> Vec<u8> {
    let mut text = Vec::new();
    for &byte in path.as_os_str().as_bytes() {
        let backslashes = text.iter().rev().take_while(|&&earlier| earlier == b'\\').count();
        match byte {
            b' ' | b'\t' => text.extend(std::iter::repeat_n(b'\\', backslashes + 1)),
            b'#' => text.push(b'\\'),
            b':' if backslashes > 0 => text.push(b'\\'),
            b'$' => text.push(byte),
            _ => {}
        }
        text.push(byte);
    }
    text
}

#[cfg(test)]
mod tests {
    use gradsmith_fuzz::{bytes_of, each_round};

    use super::*;

    #[test]
    fn escapes_are_undone() {
        assert_eq!(read_depfile(b"object: my\\ a.cpp \\\n /usr/b\\#$$.h\n"), ["my a.cpp", "/usr/b#$.h"]);
        assert_eq!(read_depfile(b"object : a\\\\\\ b \\\r\n\tc\\d\\\te\r\n"), ["a\\ b", "c\\d\te"]);
    }

    #[test]
    fn only_the_first_rules_prerequisites_count() {
        assert_eq!(read_depfile(b"own object: a.cpp \\\n a.h\n\na.h:\n"), ["a.cpp", "a.h"]);
        assert_eq!(read_depfile(b"object: a.h\r\na.h:\r\n"), ["a.h"]);
    }

    #[test]
    fn any_paths_are_read_as_they_were_written() {
        let pieces = [" ", "\t", "\\", "#", "$", ":", "%", "'", "\"", "é", "a", "/"];
        each_round(|random| {
            // Make has no way to end a name with a backslash, or to put a line break in it.
            let path = |_| [&bytes_of(random, &pieces)[..], b".h"].concat();
            let paths = (0..3).map(path).filter(|path| !path.contains(&b'\n'));
            let paths: Vec<_> = paths.map(OsString::from_vec).collect();
            assert_eq!(read_depfile(&depfile_text("my stamp".as_ref(), &paths)), paths);
            let noise = bytes_of(random, &[" ", "\\", "\n", "\r", "$", ":", "a"]);
            assert!(read_depfile(&noise).iter().all(|path| !path.is_empty()));
        });
    }
}
