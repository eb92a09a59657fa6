//! Feeds a parser with mutations of valid input. The sequence is fixed, so a failure repeats. `FUZZ_CASES` makes it longer.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// What parsers here give a meaning to, and what tends to break them.
const PIECES: [&str; 40] = [
    "\0",
    "\n",
    "\r\n",
    "\n\n",
    "\t",
    " ",
    "\"",
    "'",
    "\\",
    "\\u",
    "\\ud800",
    "{",
    "}",
    "[",
    "]",
    "[[",
    ",",
    ";",
    ":",
    "=",
    "|",
    "#",
    "`",
    "```",
    "*",
    "---",
    "<",
    ">",
    "/",
    "..",
    "-1",
    "1e999",
    "4294967295",
    "99999999999999999999999999999",
    "null",
    "\u{feff}",
    "İ",
    "ß",
    "🦉",
    "\u{301}",
];

pub fn bytes(seeds: &[impl AsRef<[u8]>], mut parse: impl FnMut(&[u8])) {
    let cases = std::env::var("FUZZ_CASES")
        .map_or(500, |cases| cases.parse().expect("FUZZ_CASES is a number"));
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..cases {
        let mut input = seeds[random.usize(..seeds.len())].as_ref().to_vec();
        for _ in 0..random.usize(1..6) {
            let start = random.usize(..=input.len());
            let end = input.len().min(start + random.usize(..12));
            let (replaced, with) = match random.u8(..8) {
                0 => (start..end, Vec::new()),
                1 => (start..input.len(), Vec::new()),
                2 => (start..start, input[start..end].repeat(random.usize(1..200))),
                3 => (start..start, vec![random.u8(..)]),
                4 => (start..end, PIECES[random.usize(..PIECES.len())].into()),
                _ => (start..start, PIECES[random.usize(..PIECES.len())].into()),
            };
            input.splice(replaced, with);
        }
        assert!(
            catch_unwind(AssertUnwindSafe(|| parse(&input))).is_ok(),
            "on b\"{}\"",
            input.escape_ascii()
        );
    }
}

pub fn text(seeds: &[&str], mut parse: impl FnMut(&str)) {
    bytes(seeds, |input| parse(&String::from_utf8_lossy(input)));
}

pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .expect("a runtime")
        .block_on(work)
}
