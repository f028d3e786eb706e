//! Seeded input for the property tests of the parsers. Only tests depend on it, and it knows no format.

use fastrand::Rng;

fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().expect("it must be a whole number"))
}

/// `GRADSMITH_TEST_ROUNDS` and `GRADSMITH_TEST_SEED` choose a longer run.
pub fn each_round(mut test: impl FnMut(&mut Rng)) {
    let mut random = Rng::with_seed(setting("GRADSMITH_TEST_SEED", 0));
    (0..setting("GRADSMITH_TEST_ROUNDS", 3000)).for_each(|_| test(&mut random));
}

/// Some of the pieces in a row, and now and then any byte.
pub fn bytes_of(random: &mut Rng, pieces: &[&str]) -> Vec<u8> {
    let length = random.usize(..12);
    let piece = |_| match random.u8(..20) {
        0 => vec![random.u8(..)],
        _ => pieces[random.usize(..pieces.len())].into(),
    };
    (0..length).flat_map(piece).collect()
}

pub fn text_of(random: &mut Rng, pieces: &[&str]) -> String {
    String::from_utf8_lossy(&bytes_of(random, pieces)).into_owned()
}

/// With a few bytes changed, dropped or repeated, or cut short.
pub fn damaged(random: &mut Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..random.usize(1..4) {
        let start = random.usize(..=bytes.len());
        let end = bytes.len().min(start + random.usize(1..24));
        match random.u8(..8) {
            0 => bytes.truncate(start),
            1 | 2 => _ = bytes.drain(start..end),
            3 | 4 => _ = bytes.splice(start..start, bytes[start..end].to_vec()),
            _ => bytes.iter_mut().skip(start).take(1).for_each(|byte| *byte ^= 1 << random.u8(..8)),
        }
    }
    bytes
}
