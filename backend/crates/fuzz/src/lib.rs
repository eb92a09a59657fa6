//! A small fuzzer for unit tests, which feeds a parser with mutations of valid input and fails if
//! it panics.
//!
//! The sequence of inputs is fixed, so a failure repeats. Set `FUZZ_CASES` to run more of it. Only
//! tests may depend on this crate.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;

const DEFAULT_CASES: usize = 500;

/// These pieces have a meaning to Waypost's parsers, or tend to break parsers.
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

/// Calls `parse` with mutations of the seeds. If it panics, the failure shows the input.
pub fn bytes(seeds: &[impl AsRef<[u8]>], mut parse: impl FnMut(&[u8])) {
    let mut random = Rng::with_seed(1);
    for _ in 0..case_count() {
        let seed = &seeds[random.usize(..seeds.len())];
        let mut input = seed.as_ref().to_vec();
        let mutations = random.usize(1..6);
        for _ in 0..mutations {
            mutate(&mut input, &mut random);
        }

        let outcome = catch_unwind(AssertUnwindSafe(|| parse(&input)));
        assert!(outcome.is_ok(), "on b\"{}\"", input.escape_ascii());
    }
}

/// Works like [`bytes`] for a parser of text. Invalid UTF-8 becomes the replacement character.
pub fn text(seeds: &[&str], mut parse: impl FnMut(&str)) {
    bytes(seeds, |input| parse(&String::from_utf8_lossy(input)));
}

/// Runs an async parser to its end, from inside the closure that [`bytes`] or [`text`] calls.
pub fn block_on<T>(work: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()
        .expect("a runtime can be built")
        .block_on(work)
}

fn case_count() -> usize {
    match std::env::var("FUZZ_CASES") {
        Ok(count) => count.parse().expect("FUZZ_CASES is a number"),
        Err(_) => DEFAULT_CASES,
    }
}

/// Picks a short span of the input at random, and makes one random change there.
fn mutate(input: &mut Vec<u8>, random: &mut Rng) {
    let start = random.usize(..=input.len());
    let end = input.len().min(start + random.usize(..12));
    match random.u8(..8) {
        0 => {
            input.drain(start..end);
        }
        1 => input.truncate(start),
        2 => {
            let copies = input[start..end].repeat(random.usize(1..200));
            input.splice(start..start, copies);
        }
        3 => input.insert(start, random.u8(..)),
        4 => {
            input.splice(start..end, random_piece(random).bytes());
        }
        _ => {
            input.splice(start..start, random_piece(random).bytes());
        }
    }
}

fn random_piece(random: &mut Rng) -> &'static str {
    PIECES[random.usize(..PIECES.len())]
}
