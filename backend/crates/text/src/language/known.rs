//! The seven languages that Waypost can name, as each of the libraries knows them.

use lingua::Language as Lingua;
use tantivy::tokenizer::Language as StopWords;
use whatlang::Lang as Whatlang;

pub(super) struct KnownLanguage {
    /// The ISO 639-1 code.
    pub code: &'static str,
    pub lingua: Lingua,
    pub whatlang: Whatlang,
    pub stop_words: StopWords,
    /// The language's name in each of the seven, in lower case and separated by spaces.
    names: &'static str,
}

pub(super) static KNOWN_LANGUAGES: [KnownLanguage; 7] = [
    KnownLanguage {
        code: "en",
        lingua: Lingua::English,
        whatlang: Whatlang::Eng,
        stop_words: StopWords::English,
        names: "english englisch inglés ingles anglais inglese inglês engels",
    },
    KnownLanguage {
        code: "de",
        lingua: Lingua::German,
        whatlang: Whatlang::Deu,
        stop_words: StopWords::German,
        names: "german deutsch alemán aleman allemand tedesco alemão duits",
    },
    KnownLanguage {
        code: "es",
        lingua: Lingua::Spanish,
        whatlang: Whatlang::Spa,
        stop_words: StopWords::Spanish,
        names: "spanish spanisch español espagnol spagnolo espanhol spaans",
    },
    KnownLanguage {
        code: "fr",
        lingua: Lingua::French,
        whatlang: Whatlang::Fra,
        stop_words: StopWords::French,
        names: "french französisch francés frances français francais francese francês frans",
    },
    KnownLanguage {
        code: "it",
        lingua: Lingua::Italian,
        whatlang: Whatlang::Ita,
        stop_words: StopWords::Italian,
        names: "italian italienisch italiano italien italiaans",
    },
    KnownLanguage {
        code: "pt",
        lingua: Lingua::Portuguese,
        whatlang: Whatlang::Por,
        stop_words: StopWords::Portuguese,
        names: "portuguese portugiesisch portugués portugais portoghese português portugees",
    },
    KnownLanguage {
        code: "nl",
        lingua: Lingua::Dutch,
        whatlang: Whatlang::Nld,
        stop_words: StopWords::Dutch,
        names: "dutch niederländisch neerlandés holandés néerlandais olandese holandês nederlands",
    },
];

impl KnownLanguage {
    /// Finds a language by one of its names, in lower case.
    pub fn by_name(word: &str) -> Option<&'static Self> {
        KNOWN_LANGUAGES.iter().find(|known| known.has_name(word))
    }

    pub fn has_name(&self, word: &str) -> bool {
        self.names.split(' ').any(|name| name == word)
    }

    pub fn is_english(&self) -> bool {
        self.lingua == Lingua::English
    }
}
