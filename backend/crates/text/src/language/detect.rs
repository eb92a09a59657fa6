//! Detects which of the known languages a text is in, and names none unless it is sure.
//!
//! Lingua ranks the seven known languages by their letters, and stop words adjust that ranking.
//! Whatlang is less exact but knows many more languages, so it can veto the result.

use std::collections::HashSet;
use std::sync::LazyLock;

use lingua::{LanguageDetector, LanguageDetectorBuilder};
use tantivy::tokenizer::{Language as StopWords, SimpleTokenizer, StopWordFilter, TextAnalyzer};

use super::known::{KNOWN_LANGUAGES, KnownLanguage};

/// Only this much of a text is judged.
const MAX_JUDGED_BYTES: usize = 1000;
/// The best language needs this lead in probability over the second.
const MIN_LEAD: f64 = 0.12;
/// Bare terms such as “disk usage” need this lead instead, because they look foreign far more often
/// than they are.
const MIN_LEAD_FOR_BARE_TERMS: f64 = 0.4;
/// Each stop word of a language doubles its score, up to this many times.
const MAX_DOUBLINGS: usize = 4;
/// These languages pass for German or Dutch, unless their stop words give them away.
const SCANDINAVIAN: [StopWords; 3] = [StopWords::Danish, StopWords::Norwegian, StopWords::Swedish];
/// The known languages use these letters beside those of ASCII.
const ACCENTED_LETTERS: &str = "áàâãäçéèêëíìîïñóòôõöúùûüÿßœæºª";
/// A text is in another language if one letter in this many is in none of the known alphabets.
const LETTERS_PER_FOREIGN_LETTER: usize = 64;

static LINGUA: LazyLock<LanguageDetector> =
    LazyLock::new(|| LanguageDetectorBuilder::from_all_languages().build());

struct Candidate {
    language: &'static KnownLanguage,
    score: f64,
    /// How many of the text's words are stop words of this language.
    stop_words: usize,
}

/// Returns the language of a text in lower case, or `None` if it is unclear or not a known one.
pub(super) fn detect(text: &str) -> Option<&'static KnownLanguage> {
    let text = &text[..text.floor_char_boundary(MAX_JUDGED_BYTES)];
    let words: HashSet<_> = text
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .collect();
    if words.len() < 2 || has_foreign_alphabet(text) {
        return None;
    }

    let confidences = LINGUA.compute_language_confidence_values(text);
    let candidates = rank(&confidences, &words);
    let [best, second, ..] = candidates.as_slice() else {
        return None;
    };

    let may_be_english_terms = !best.language.is_english() && text.is_ascii();
    if may_be_english_terms && words.len() == 2 {
        return None;
    }
    if looks_scandinavian(best, &words) {
        return None;
    }

    let min_lead = if may_be_english_terms && best.stop_words == 0 {
        MIN_LEAD_FOR_BARE_TERMS
    } else {
        MIN_LEAD
    };
    let total_score: f64 = candidates.iter().map(|candidate| candidate.score).sum();
    let has_clear_lead = best.score - second.score > total_score * min_lead;
    if !has_clear_lead {
        return None;
    }

    let lingua_lead = confidences[0].1 - confidences[1].1;
    if whatlang_vetoes(text, best.language, lingua_lead) {
        return None;
    }
    Some(best.language)
}

fn has_foreign_alphabet(text: &str) -> bool {
    let letters = || text.chars().filter(|c| c.is_alphabetic());
    let foreign_letters = letters()
        .filter(|c| !c.is_ascii() && !ACCENTED_LETTERS.contains(*c))
        .count();
    foreign_letters * LETTERS_PER_FOREIGN_LETTER >= letters().count()
}

/// Returns the known languages with the best first. Lingua sees only runs of letters, so its
/// confidence is weighted by the stop words.
fn rank(confidences: &[(lingua::Language, f64)], words: &HashSet<&str>) -> Vec<Candidate> {
    let mut candidates = Vec::new();
    for (lingua, confidence) in confidences {
        let Some(language) = KNOWN_LANGUAGES.iter().find(|known| known.lingua == *lingua) else {
            continue;
        };
        let stop_words = count_stop_words(language.stop_words, words);
        let weight = f64::from(1 << stop_words.min(MAX_DOUBLINGS));
        candidates.push(Candidate {
            language,
            score: confidence * weight,
            stop_words,
        });
    }
    candidates.sort_by(|a, b| b.score.total_cmp(&a.score));
    candidates
}

fn looks_scandinavian(best: &Candidate, words: &HashSet<&str>) -> bool {
    // English gets a head start, because its list of stop words is far shorter than the others.
    let to_beat = if best.language.is_english() {
        best.stop_words + 2
    } else {
        best.stop_words.max(1)
    };
    SCANDINAVIAN
        .into_iter()
        .any(|language| count_stop_words(language, words) > to_beat)
}

/// Returns whether whatlang is sure enough that the text is in a language outside the seven.
///
/// Lingua takes any language for one of its seven. The smaller its lead, the less sure whatlang has
/// to be.
fn whatlang_vetoes(text: &str, best: &KnownLanguage, lingua_lead: f64) -> bool {
    let Some(rival) = whatlang::detect_lang(text) else {
        return false;
    };
    if KNOWN_LANGUAGES.iter().any(|known| known.whatlang == rival) {
        return false;
    }
    let min_confidence = (0.5 + lingua_lead / 2.0).min(0.99);
    let between_the_two = whatlang::Detector::with_allowlist(vec![rival, best.whatlang]);
    between_the_two
        .detect(text)
        .is_some_and(|verdict| verdict.confidence() > min_confidence)
}

fn count_stop_words(language: StopWords, words: &HashSet<&str>) -> usize {
    let Some(filter) = StopWordFilter::new(language) else {
        return 0;
    };
    let mut analyzer = TextAnalyzer::builder(SimpleTokenizer::default())
        .filter(filter)
        .build();
    // A stop word is one of which the filter leaves no token.
    words
        .iter()
        .filter(|word| !analyzer.token_stream(word).advance())
        .count()
}
