//! Picks the language to reply in, from the person's latest message alone.
//!
//! Naming the wrong language does more harm than naming none, so in doubt it names none.

mod detect;
mod known;
mod own_words;
mod request;

use self::detect::detect;
use self::known::{KNOWN_LANGUAGES, KnownLanguage};
use self::own_words::{own_words, question_line};
use self::request::{LanguageRequest, find_request};

/// One of the seven languages that Waypost can name, or none.
pub struct ReplyLanguage(Option<&'static KnownLanguage>);

impl ReplyLanguage {
    /// Returns the language that a message asks for, or else the one that it is written in.
    pub fn of(message: &str) -> Self {
        let words = own_words(message);
        match find_request(&words) {
            Some(LanguageRequest::Known(language)) => Self(Some(language)),
            Some(LanguageRequest::Unclear) => Self(None),
            None => {
                let question = question_line(&words).unwrap_or(&words);
                Self(detect(question))
            }
        }
    }

    /// Returns the language that a text is written in, whatever language it asks for.
    pub fn written_in(text: &str) -> Self {
        Self(detect(&own_words(text)))
    }

    /// Finds a language by its name, or by its code with or without a region. `typed` must be in
    /// lower case.
    pub fn named(typed: &str) -> Self {
        let code = typed.split(['-', '_']).next();
        let language = KNOWN_LANGUAGES
            .iter()
            .find(|known| Some(known.code) == code || known.has_name(typed));
        Self(language)
    }

    /// Returns the ISO 639-1 code.
    pub fn code(&self) -> Option<&'static str> {
        self.0.map(|known| known.code)
    }

    /// Returns the sentence that tells a model which language to reply in. Waypost recognises only
    /// the plainest requests for a language, so the sentence leaves room for the others.
    pub fn instruction(&self) -> String {
        let language = match self.0 {
            Some(known) => known.lingua.to_string(),
            None => "the language of my message".to_owned(),
        };
        format!("(Unless I or your instructions ask for another language, reply in {language}.)")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GERMAN: &str =
        "Die Sicherung ist fehlgeschlagen, weil auf der Platte nicht genug Platz für die Daten war";

    #[track_caller]
    fn assert_language(code: &str, message: &str) {
        assert_eq!(ReplyLanguage::of(message).code(), Some(code), "{message}");
    }

    #[track_caller]
    fn assert_no_language(message: &str) {
        assert_eq!(ReplyLanguage::of(message).code(), None, "{message}");
    }

    #[test]
    fn each_of_the_seven_is_told_from_the_others() {
        assert_language("en", "When did the last backup run?");
        assert_language("de", "Wann lief die letzte Sicherung?");
        assert_language("es", "¿Cuándo se hizo la última copia?");
        assert_language("fr", "Quand a eu lieu la dernie\u{300}re sauvegarde ?");
        assert_language("it", "Quando è stato fatto l'ultimo backup?");
        assert_language("pt", "Quando foi feita a última cópia?");
        assert_language("nl", "WANNEER IS DE LAATSTE BACK-UP GEMAAKT?");
    }

    #[test]
    fn code_quotations_and_addresses_do_not_count() {
        for pasted in [
            format!("```\n{GERMAN}\n```"),
            format!("```\n{GERMAN}"),
            format!("`{GERMAN}`"),
            format!("\n> {GERMAN}"),
            format!("\n\n    {GERMAN}"),
            format!("\"{GERMAN}\""),
            format!("„{GERMAN}“"),
            format!("“{GERMAN}”"),
            format!("« {GERMAN} »"),
            format!("'{GERMAN}'"),
            format!("https://example.com/{}", GERMAN.replace(' ', "-")),
        ] {
            assert_language("en", &format!("What does this mean? {pasted}"));
        }
        assert_no_language(&format!("```\n{GERMAN}\n```"));
        assert_no_language(&format!("> {GERMAN}"));
    }

    #[test]
    fn a_question_above_or_below_pasted_text_decides() {
        assert_language("en", &format!("Why does it fail?\n{GERMAN}"));
        assert_language("en", &format!("{GERMAN}\n\nWhy does it fail?"));
    }

    #[test]
    fn apostrophes_are_not_quotation_marks() {
        assert_language("fr", "J'ai vu qu'il n'y a plus d'espace, c'est grave ?");
    }

    #[test]
    fn no_language_is_named_for_a_fragment_or_for_an_unknown_language() {
        for message in [
            "",
            "ok",
            "OK ok",
            "👍",
            "nginx 502",
            "disk usage",
            "proxmox zfs scrub error",
            "me too",
            "define schadenfreude",
            "Hvad er klokken nu?",
            "Hei, hvordan har du det?",
            "Когда была последняя резервная копия на NAS server?",
            "最後のバックアップはいつですか",
            "Kiedy wykonano ostatnią kopię?",
            "Milloin viimeisin varmuuskopio otettiin palvelimelta?",
        ] {
            assert_no_language(message);
        }
    }

    #[test]
    fn a_plain_request_wins() {
        assert_language("fr", "What is a RAID? In French please");
        assert_language("fr", "Answer in French: what is RAID?");
        assert_language("fr", "What is a RAID? Please reply only in french.");
        assert_language("en", "Was ist ein RAID? Antworte bitte auf Englisch.");
        assert_language("en", "Réponds-moi en anglais, s'il te plaît");
    }

    #[test]
    fn an_unclear_request_names_no_language() {
        assert_no_language("Answer in French. Actually no, use English.");
        assert_no_language("Answer in Japanese: what is a RAID?");
    }

    #[test]
    fn what_only_resembles_a_request_is_ignored() {
        for message in [
            "He wrote: answer in French. What should I do about it?",
            "Answer in one line: what is it?",
            "How do I answer in French if they call?",
            "Don't answer in French, it is hard for me.",
        ] {
            assert_language("en", message);
        }
    }
}
