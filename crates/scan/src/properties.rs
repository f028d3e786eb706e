//! Seeded property tests of the whole crate.

use crate::{Dependence, ProgramFile, leading_includes, mentions, read_outline, read_tokens};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % bound
    }

    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.below(choices.len())]
    }
}

/// `GRADSMITH_TEST_ROUNDS` chooses a longer run.
fn rounds(usual: usize) -> usize {
    std::env::var("GRADSMITH_TEST_ROUNDS")
        .map_or(usual, |text| text.parse().expect("it must be a whole number"))
}

const TOKENS: &[&str] = &[
    "a",
    "R",
    "1'000",
    "'\"'",
    "\"/*\"",
    "R\"x(\n//)x\"",
    "/",
    "*",
    "(",
    "\n#define F(x) #x\n",
    "\n#include <a//b>\n",
];
const GAPS: &[&str] = &[" ", "\n\n", "\r\n", " /* ' \n */", " // \" \\\n c\n", "\t\\\n"];

#[test]
fn meaning_follows_tokens_and_not_gaps() {
    let mut random = Random(1);
    for _ in 0..rounds(2000) {
        let mut tokens: Vec<_> = (0..12).map(|_| random.pick(TOKENS)).collect();
        let meaning = read_tokens(tokens.join(" ").as_bytes()).meaning;
        let spread: String = tokens.iter().flat_map(|token| [token, random.pick(GAPS)]).collect();
        assert_eq!(read_tokens(spread.as_bytes()).meaning, meaning, "{spread}");

        let other = random.pick(TOKENS);
        let replaced = std::mem::replace(&mut tokens[random.below(12)], other);
        assert_eq!(
            read_tokens(tokens.join(" ").as_bytes()).meaning == meaning,
            replaced == other,
            "{tokens:?}"
        );
    }
}

#[test]
fn no_bytes_cause_a_panic() {
    let pieces: Vec<_> =
        "\\|\n|\r| |\"|'|R\"(|)\"|/*|*/|//|#|%:|\n#if 0\n|\n#if A\n|\n#else\n|\n#endif\n|\n#include |\n#define |<|>|\
        (|)|{|}|[|]|;|,|::|~|=|1|f |API |int |namespace |template |operator |class |extern \"C\"|requires "
            .split('|')
            .collect();
    let mut random = Random(2);
    for round in 0..rounds(6000) {
        let length = random.below(40);
        let bytes: Vec<u8> = match round % 4 {
            0 => (0..length).map(|_| random.below(256) as u8).collect(),
            _ => (0..length).flat_map(|_| random.pick(&pieces).bytes()).collect(),
        };
        read_tokens(&bytes);
        read_outline(&bytes);
        mentions(&bytes, "f");
        let span = length / 3..length;
        let file = ProgramFile { bytes: &bytes, bodies: vec![span.clone()], harmless_prefix: None };
        Dependence::new(&[file], vec![Some((0, span))], |_| true).premises().of([0]);
        assert!(leading_includes(&bytes).iter().all(|&(_, end)| end <= bytes.len()));
    }
}

#[test]
fn line_ends_and_a_byte_order_mark_change_nothing() {
    let pieces = [
        "double f(double x)",
        " {",
        "}",
        ";",
        "\n",
        "\\\n",
        "// \u{e9}\n",
        "/*\n*/",
        "\n#if 0\n",
        "\n#endif\n",
        "\n#include <a>\n",
    ];
    let mut random = Random(3);
    for _ in 0..rounds(500) {
        let text: String = (0..random.below(16)).map(|_| random.pick(&pieces)).collect();
        let saved =
            random.pick(&["", "\u{feff}"]).to_owned() + &text.replace('\n', random.pick(&["\r\n", "\r"]));
        let read = |text: &str| (read_tokens(text.as_bytes()), read_outline(text.as_bytes()));
        assert_eq!(read(&saved), read(&text), "{saved:?}");
    }
}
