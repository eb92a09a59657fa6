//! Text as the stems that searching and recalling compare.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use tantivy::tokenizer::{
    AsciiFoldingFilter, Language as Stemming, LowerCaser, RemoveLongFilter, SimpleTokenizer,
    Stemmer, StopWordFilter, TextAnalyzer,
};
use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;
use whatlang::{Detector, Lang};

const SAMPLE_BYTES: usize = 2000;
const MAX_WORD_BYTES: usize = 80;
const LANGUAGES: [(Lang, Stemming); 18] = [
    (Lang::Eng, Stemming::English),
    (Lang::Ara, Stemming::Arabic),
    (Lang::Dan, Stemming::Danish),
    (Lang::Deu, Stemming::German),
    (Lang::Ell, Stemming::Greek),
    (Lang::Fin, Stemming::Finnish),
    (Lang::Fra, Stemming::French),
    (Lang::Hun, Stemming::Hungarian),
    (Lang::Ita, Stemming::Italian),
    (Lang::Nld, Stemming::Dutch),
    (Lang::Nob, Stemming::Norwegian),
    (Lang::Por, Stemming::Portuguese),
    (Lang::Ron, Stemming::Romanian),
    (Lang::Rus, Stemming::Russian),
    (Lang::Spa, Stemming::Spanish),
    (Lang::Swe, Stemming::Swedish),
    (Lang::Tam, Stemming::Tamil),
    (Lang::Tur, Stemming::Turkish),
];

/// One that has a stemmer. The default is English.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Language(usize);

impl Language {
    /// English unless the text's opening is more like another.
    pub fn of(text: &str) -> Self {
        static DETECTOR: LazyLock<Detector> = LazyLock::new(|| {
            Detector::with_allowlist(LANGUAGES.map(|(language, _)| language).into())
        });
        let found = DETECTOR.detect(&text[..text.floor_char_boundary(SAMPLE_BYTES)]);
        let found = found
            .filter(|found| found.confidence() > 0.25)
            .map(|found| found.lang());
        Self(
            LANGUAGES
                .iter()
                .position(|(language, _)| Some(*language) == found)
                .unwrap_or_default(),
        )
    }

    /// ISO 639-3.
    pub fn code(self) -> &'static str {
        LANGUAGES[self.0].0.code()
    }

    /// In order, without case or accents. Every language gives as many for the same text.
    pub fn stems(self, text: &str) -> Vec<String> {
        self.analyse(text, None)
    }

    /// The same, without the words that every sentence has.
    pub fn telling_stems(self, text: &str) -> Vec<String> {
        self.analyse(text, StopWordFilter::new(LANGUAGES[self.0].1))
    }

    fn analyse(self, text: &str, common: Option<StopWordFilter>) -> Vec<String> {
        let mut analyser = TextAnalyzer::builder(SimpleTokenizer::default())
            .filter(LowerCaser)
            .filter(RemoveLongFilter::limit(MAX_WORD_BYTES))
            .filter(common.unwrap_or_else(|| StopWordFilter::remove([])))
            .filter(Stemmer::new(LANGUAGES[self.0].1))
            .filter(AsciiFoldingFilter)
            .build();
        let (text, mut stems) = (spaced(text), Vec::new());
        analyser
            .token_stream(&text)
            .process(&mut |token| stems.push(token.text.clone()));
        stems
    }
}

/// The form in which names compare: macOS stores an accent apart from its letter.
pub fn folded(name: &str) -> String {
    name.nfc().collect::<String>().to_lowercase()
}

/// Scripts that are written without spaces become overlapping pairs of characters. A word with accents is followed by
/// itself without them, since a stemmer does not give the two the same stem.
fn spaced(text: &str) -> String {
    static UNSPACED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}ー]+").expect("it is valid")
    });
    static ACCENTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"[a-zA-Z]*[\p{Latin}&&[^a-zA-Z]]\p{Latin}*").expect("it is valid")
    });
    if text.is_ascii() {
        return text.to_owned();
    }
    let both = |word: &Captures<'_>| {
        format!(
            "{} {}",
            &word[0],
            word[0]
                .nfd()
                .filter(|c| !is_combining_mark(*c))
                .collect::<String>()
        )
    };
    let pairs = |run: &Captures<'_>| {
        let letters: Vec<_> = run[0].chars().collect();
        let pairs = letters
            .windows(letters.len().min(2))
            .flat_map(|pair| [' '].iter().chain(pair));
        pairs.chain(&[' ']).collect::<String>()
    };
    UNSPACED
        .replace_all(
            &ACCENTED.replace_all(&text.nfkc().collect::<String>(), both),
            pairs,
        )
        .into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_are_stemmed_in_their_language_whatever_their_case_or_accents() {
        let german =
            Language::of("Die Häuser in unserer Straße werden im nächsten Jahr neu gestrichen.");
        assert_eq!(
            (german.code(), german.stems("HÄUSER")),
            ("deu", german.stems("Haus Haus"))
        );
        let french = Language::of(
            "Nous avons décidé de réserver la chambre, et la sécurité de la maison est vérifiée.",
        );
        assert!(
            french
                .stems("securite verifiee")
                .iter()
                .all(|stem| french.stems("sécurité vérifiée").contains(stem))
        );
        assert_eq!(
            Language::default().stems("Running cafe\u{301}s"),
            ["run", "cafe", "cafe"]
        );
        assert_eq!(
            Language::default().stems("NAS備份計畫"),
            ["nas", "備份", "份計", "計畫"]
        );
    }
}
