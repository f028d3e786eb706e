//! The files that `@file` names. GCC and Clang read them by rules of their own, which are not the shell's.

/// A backslash escapes any character, also between either kind of quotes. None if a quote is not closed.
pub(crate) fn read_words(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<String>, None);
    let mut characters = text.trim_start_matches('\u{feff}').chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => word.get_or_insert_default().extend(characters.next()),
            _ if quote == Some(character) => quote = None,
            '\'' | '"' if quote.is_none() => {
                quote = Some(character);
                word.get_or_insert_default();
            }
            _ if quote.is_none() && is_space(character) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(character),
        }
    }
    words.extend(word);
    quote.is_none().then_some(words)
}

/// One word on each line.
pub fn words_as_text<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let mut text = String::new();
    for word in words {
        for character in word.chars() {
            text.extend((is_space(character) || "\\'\"\u{feff}".contains(character)).then_some('\\'));
            text.push(character);
        }
        text += if word.is_empty() { "''\n" } else { "\n" };
    }
    text
}

fn is_space(character: char) -> bool {
    character.is_ascii_whitespace() || character == '\u{b}'
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use gradsmith_fuzz::{each_round, text_of};

    use super::*;

    const PIECES: &[&str] = &[" ", "\t", "\r\n", "\\", "'", "\"", "#", "$", "é", "a", "''"];

    #[test]
    fn any_words_are_read_as_they_were_written() {
        each_round(|random| {
            let words: Vec<String> = (0..3).map(|_| text_of(random, PIECES)).collect();
            assert_eq!(read_words(&words_as_text(words.iter().map(String::as_str))), Some(words));
        });
    }

    /// `ar` reads response files with GCC's code, and names each word that is no file.
    #[test]
    fn words_are_split_as_gnu_tools_split_them() {
        let (folder, mut text) = (tempfile::tempdir().unwrap(), String::new());
        each_round(|random| {
            let line = format!("a{}a\n", text_of(random, PIECES));
            let is_fit = |words: Vec<String>| {
                words.iter().all(|word| word.starts_with(['a', '#']) && !word.contains(['/', '\0']))
            };
            if text.len() < 100_000 && read_words(&line).is_some_and(is_fit) {
                text += &line;
            }
        });
        std::fs::write(folder.path().join("words"), &text).unwrap();
        std::fs::write(folder.path().join("empty.a"), "!<arch>\n").unwrap();
        let mut ar = Command::new("ar");
        let output = ar.args(["t", "empty.a", "@words"]).env("LC_ALL", "C").current_dir(&folder).output();
        let missing =
            read_words(&text).unwrap().into_iter().map(|word| format!("no entry {word} in archive\n"));
        assert_eq!(String::from_utf8_lossy(&output.unwrap().stderr), missing.collect::<String>());
    }
}
