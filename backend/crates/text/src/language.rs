//! The language to reply in, from the person's latest message alone. A wrong name does more harm than none.

use std::collections::HashSet;
use std::sync::LazyLock;

use lingua::Language::{Dutch, English, French, German, Italian, Portuguese, Spanish};
use lingua::{Language, LanguageDetector, LanguageDetectorBuilder};
use regex::Regex;
use tantivy::tokenizer::{Language as Listed, SimpleTokenizer, StopWordFilter, TextAnalyzer};
use unicode_normalization::UnicodeNormalization;
use whatlang::Lang;

/// Of the message, and of what is left of it.
const READ_BYTES: usize = 64 << 10;
const JUDGED_BYTES: usize = 1000;
/// The lead in probability that the best language needs.
const LEAD: f64 = 0.12;
/// For bare terms such as “disk usage”, which look foreign far more often than they are.
const LEAD_OF_TERMS: f64 = 0.4;
/// Languages that pass for German or Dutch, unless their commonest words give them away.
const NEIGHBOURS: [Listed; 3] = [Listed::Danish, Listed::Norwegian, Listed::Swedish];
const ACCENTED: &str = "áàâãäçéèêëíìîïñóòôõöúùûüÿßœæºª";

struct Known {
    language: Language,
    code: &'static str,
    rough: Lang,
    common_words: Listed,
    /// In each of these languages.
    names: &'static str,
}

const fn known(
    language: Language,
    code: &'static str,
    rough: Lang,
    common_words: Listed,
    names: &'static str,
) -> Known {
    Known {
        language,
        code,
        rough,
        common_words,
        names,
    }
}

static KNOWN: [Known; 7] = [
    known(
        English,
        "en",
        Lang::Eng,
        Listed::English,
        "english englisch inglés ingles anglais inglese inglês engels",
    ),
    known(
        German,
        "de",
        Lang::Deu,
        Listed::German,
        "german deutsch alemán aleman allemand tedesco alemão duits",
    ),
    known(
        Spanish,
        "es",
        Lang::Spa,
        Listed::Spanish,
        "spanish spanisch español espagnol spagnolo espanhol spaans",
    ),
    known(
        French,
        "fr",
        Lang::Fra,
        Listed::French,
        "french französisch francés frances français francais francese francês frans",
    ),
    known(
        Italian,
        "it",
        Lang::Ita,
        Listed::Italian,
        "italian italienisch italiano italien italiaans",
    ),
    known(
        Portuguese,
        "pt",
        Lang::Por,
        Listed::Portuguese,
        "portuguese portugiesisch portugués portugais portoghese português portugees",
    ),
    known(
        Dutch,
        "nl",
        Lang::Nld,
        Listed::Dutch,
        "dutch niederländisch neerlandés holandés néerlandais olandese holandês nederlands",
    ),
];

pub struct ReplyLanguage(Option<&'static Known>);

impl ReplyLanguage {
    pub fn of(message: &str) -> Self {
        let words = own_words(&message[..message.floor_char_boundary(READ_BYTES)])
            .nfc()
            .collect::<String>()
            .to_lowercase();
        let asked = question_line(&words).unwrap_or(&words);
        Self(
            requested(&words)
                .unwrap_or_else(|| detected(&asked[..asked.floor_char_boundary(JUDGED_BYTES)])),
        )
    }

    /// The one that a text is in, whatever it asks for.
    pub fn written_in(text: &str) -> Self {
        let words = own_words(&text[..text.floor_char_boundary(READ_BYTES)])
            .nfc()
            .collect::<String>()
            .to_lowercase();
        Self(detected(&words[..words.floor_char_boundary(JUDGED_BYTES)]))
    }

    /// By its code, with or without a region, or by its name. In lower case.
    pub fn named(typed: &str) -> Self {
        let code = typed.split(['-', '_']).next();
        Self(KNOWN.iter().find(|known| {
            Some(known.code) == code || known.names.split(' ').any(|name| name == typed)
        }))
    }

    /// ISO 639-1.
    pub fn code(&self) -> Option<&'static str> {
        self.0.map(|known| known.code)
    }

    /// Code knows only the plainest requests for a language, so the model is left room for the others.
    pub fn instruction(&self) -> String {
        let language = self
            .0
            .map_or("the language of my message".to_owned(), |known| {
                known.language.to_string()
            });
        format!("(Unless I or your instructions ask for another language, reply in {language}.)")
    }
}

/// Without code, addresses and quotations. A message that is nothing but quoted speech is read whole.
fn own_words(message: &str) -> String {
    static PASTED: LazyLock<Regex> = LazyLock::new(|| {
        let blocks = r"(?s:```.*?(?:```|\z)|~~~.*?(?:~~~|\z))|(?m:^[ ]{0,3}>.*|^(?:[ ]{4}|\t).*)";
        Regex::new(&format!(
            r"{blocks}|`[^`\n]+`|\S*(?:://|www\.|\w[@\\_]\w|/\S+/)\S*"
        ))
        .expect("it is valid")
    });
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#""[^"]*"|„[^“”"]*[“”"]|“[^”]*”|«[^»]*»|»[^«]*«|\B['‘][^\n]+?['’]\B"#)
            .expect("it is valid")
    });
    let typed = PASTED.replace_all(message.trim_start(), " ");
    let unquoted = QUOTED.replace_all(&typed, " ");
    if unquoted.contains(char::is_alphabetic) {
        unquoted.into_owned()
    } else {
        typed.into_owned()
    }
}

/// People paste a log or a letter without marking it, under the line that asks about it or over it.
fn question_line(words: &str) -> Option<&str> {
    let mut lines = words.lines().map(str::trim).filter(|line| !line.is_empty());
    let (first, last) = (lines.next()?, lines.next_back()?);
    Some(last)
        .filter(|last| last.ends_with('?') && !first.ends_with('?'))
        .or(first.ends_with(['?', ':']).then_some(first))
}

/// From a sentence or clause like “answer in French”; “How do I answer in French?” is none. `Some(None)` if it asks for
/// what code cannot name, or another language is named after it.
fn requested(words: &str) -> Option<Option<&'static Known>> {
    static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
        let opening = r"(?:^|[.!?;,(\n])\s*(?:(?:and|but|now|please|always|(?:can|could) you|from now on|bitte|por favor)\s+)*";
        let verb = r"answer|reply|respond|antworten?|responde|responda|contesta|r[ée]pond(?:s|ez)|rispondi|antwoord";
        let filler = r"(?:[\s-]+(?:me|this|only|always|please|mir|sie|bitte|nur|immer|moi|siempre|sempre|toujours|altijd))*";
        let polite = r"(?:in|auf|en)\s+(\w+),?\s+(?:please|bitte|por favor)";
        Regex::new(&format!(
            r"{opening}(?:(?:{verb}){filler}\s+(?:in het|in|auf|en|em)\s+(\w+)|{polite})"
        ))
        .expect("it is valid")
    });
    let named = |word: &str| {
        KNOWN
            .iter()
            .find(|known| known.names.split(' ').any(|name| name == word))
    };
    let name = REQUEST
        .captures_iter(words)
        .last()
        .and_then(|found| found.get(1).or(found.get(2)))?;
    let Some(wanted) = named(name.as_str()) else {
        // “Answer in one line” is about no language.
        return Lang::all()
            .iter()
            .any(|other| other.eng_name().eq_ignore_ascii_case(name.as_str()))
            .then_some(None);
    };
    let mut later = words[name.end()..]
        .split(|c: char| !c.is_alphabetic())
        .filter_map(named);
    Some(
        later
            .all(|other| other.code == wanted.code)
            .then_some(wanted),
    )
}

fn detected(text: &str) -> Option<&'static Known> {
    static DETECTOR: LazyLock<LanguageDetector> =
        LazyLock::new(|| LanguageDetectorBuilder::from_all_languages().build());
    let words: HashSet<_> = text
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .collect();
    let letters = || text.chars().filter(|c| c.is_alphabetic());
    let foreign = letters()
        .filter(|c| !c.is_ascii() && !ACCENTED.contains(*c))
        .count();
    if words.len() < 2 || foreign * 64 >= letters().count() {
        return None;
    }
    // The detector sees only runs of letters. Each of a language's commonest words doubles its odds.
    let by_letters = DETECTOR.compute_language_confidence_values(text);
    let odds = by_letters.iter().filter_map(|(language, odds)| {
        let known = KNOWN.iter().find(|known| known.language == *language)?;
        let common = count_common(known.common_words, &words);
        Some((odds * f64::from(1 << common.min(4)), known, common))
    });
    let mut odds: Vec<_> = odds.collect();
    odds.sort_by(|a, b| b.0.total_cmp(&a.0));
    let [(first, best, common), (second, ..), ..] = odds[..] else {
        return None;
    };
    // The list for English is far shorter than the others.
    let to_beat = if best.language == English {
        common + 2
    } else {
        common.max(1)
    };
    let looks_foreign = best.language != English && text.is_ascii();
    if (looks_foreign && words.len() == 2)
        || NEIGHBOURS
            .into_iter()
            .any(|other| count_common(other, &words) > to_beat)
    {
        return None;
    }
    let is_terms = looks_foreign && common == 0;
    let needed = odds.iter().map(|(odds, ..)| odds).sum::<f64>()
        * if is_terms { LEAD_OF_TERMS } else { LEAD };
    (first - second > needed && !is_another(text, best, by_letters[0].1 - by_letters[1].1))
        .then_some(best)
}

/// The detector takes any language for one of its seven, so a rougher one that knows many more may overrule it: the
/// more easily, the smaller its `lead`.
fn is_another(text: &str, best: &Known, lead: f64) -> bool {
    let other =
        whatlang::detect_lang(text).filter(|other| KNOWN.iter().all(|known| known.rough != *other));
    let duel = other
        .and_then(|other| whatlang::Detector::with_allowlist(vec![other, best.rough]).detect(text));
    duel.is_some_and(|duel| duel.confidence() > (0.5 + lead / 2.0).min(0.99))
}

fn count_common(language: Listed, words: &HashSet<&str>) -> usize {
    let Some(filter) = StopWordFilter::new(language) else {
        return 0;
    };
    let mut analyser = TextAnalyzer::builder(SimpleTokenizer::default())
        .filter(filter)
        .build();
    words
        .iter()
        .filter(|word| !analyser.token_stream(word).advance())
        .count()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_each(expected: Option<&str>, messages: &[&str]) {
        for message in messages {
            assert_eq!(ReplyLanguage::of(message).code(), expected, "{message}");
        }
    }

    #[test]
    fn each_of_the_seven_is_told_from_the_others() {
        for (code, message) in [
            ("en", "When did the last backup run?"),
            ("de", "Wann lief die letzte Sicherung?"),
            ("es", "¿Cuándo se hizo la última copia?"),
            ("fr", "Quand a eu lieu la dernie\u{300}re sauvegarde ?"),
            ("it", "Quando è stato fatto l'ultimo backup?"),
            ("pt", "Quando foi feita a última cópia?"),
            ("nl", "WANNEER IS DE LAATSTE BACK-UP GEMAAKT?"),
        ] {
            assert_each(Some(code), &[message]);
        }
    }

    #[test]
    fn code_quotations_and_addresses_do_not_count() {
        let german = "Die Sicherung ist fehlgeschlagen, weil auf der Platte nicht genug Platz für die Daten war";
        let forms = [
            "```\n@\n```",
            "```\n@",
            "`@`",
            "\n> @",
            "\n\n    @",
            "\"@\"",
            "„@“",
            "“@”",
            "« @ »",
            "'@'",
        ];
        let address = format!("https://example.com/{}", german.replace(' ', "-"));
        for pasted in forms
            .map(|form| form.replace('@', german))
            .into_iter()
            .chain([address])
        {
            assert_each(Some("en"), &[&format!("What does this mean? {pasted}")]);
        }
        assert_each(
            Some("en"),
            &[
                &format!("Why does it fail?\n{german}"),
                &format!("{german}\n\nWhy does it fail?"),
            ],
        );
        assert_each(
            Some("fr"),
            &["J'ai vu qu'il n'y a plus d'espace, c'est grave ?"],
        );
        assert_each(
            None,
            &[&format!("```\n{german}\n```"), &format!("> {german}")],
        );
    }

    #[test]
    fn none_is_named_for_a_scrap_or_for_another_language() {
        assert_each(
            None,
            &[
                "",
                "ok",
                "OK ok",
                "👍",
                "nginx 502",
                "disk usage",
                "proxmox zfs scrub error",
            ],
        );
        assert_each(
            None,
            &[
                "me too",
                "define schadenfreude",
                "Hvad er klokken nu?",
                "Hei, hvordan har du det?",
            ],
        );
        assert_each(
            None,
            &[
                "Когда была последняя резервная копия на NAS server?",
                "最後のバックアップはいつですか",
            ],
        );
        assert_each(
            None,
            &[
                "Kiedy wykonano ostatnią kopię?",
                "Milloin viimeisin varmuuskopio otettiin palvelimelta?",
            ],
        );
    }

    #[test]
    fn a_plain_request_wins() {
        assert_each(Some("fr"), &["What is a RAID? In French please"]);
        assert_each(
            Some("en"),
            &[
                "He wrote: answer in French. What should I do about it?",
                "Answer in one line: what is it?",
            ],
        );
        assert_each(
            None,
            &[
                "Answer in French. Actually no, use English.",
                "Answer in Japanese: what is a RAID?",
            ],
        );
        assert_each(
            Some("fr"),
            &[
                "Answer in French: what is RAID?",
                "What is a RAID? Please reply only in french.",
            ],
        );
        assert_each(
            Some("en"),
            &[
                "Was ist ein RAID? Antworte bitte auf Englisch.",
                "Réponds-moi en anglais, s'il te plaît",
            ],
        );
        assert_each(
            Some("en"),
            &[
                "How do I answer in French if they call?",
                "Don't answer in French, it is hard for me.",
            ],
        );
    }
}
