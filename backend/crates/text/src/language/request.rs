//! Finds a plain request for a language, such as “answer in French”.

use std::sync::LazyLock;

use regex::Regex;

use super::known::KnownLanguage;

pub(super) enum LanguageRequest {
    Known(&'static KnownLanguage),
    /// The message asks for a language that Waypost cannot name, or it names another language after
    /// the request.
    Unclear,
}

/// This matches a request at the start of a sentence or a clause, so “How do I answer in French?”
/// does not match. The language's name is in the first or the second group.
static REQUEST: LazyLock<Regex> = LazyLock::new(|| {
    let clause_start = r"(?:^|[.!?;,(\n])\s*";
    let lead_in = "and|but|now|please|always|(?:can|could) you|from now on|bitte|por favor";
    let verb = "answer|reply|respond|antworten?|responde|responda|contesta|r[ée]pond(?:s|ez)\
                |rispondi|antwoord";
    let filler = "me|this|only|always|please|mir|sie|bitte|nur|immer|moi|siempre|sempre\
                  |toujours|altijd";
    let answer_in = format!(r"(?:{verb})(?:[\s-]+(?:{filler}))*\s+(?:in het|in|auf|en|em)\s+(\w+)");
    let in_please = r"(?:in|auf|en)\s+(\w+),?\s+(?:please|bitte|por favor)";
    let pattern = format!(r"{clause_start}(?:(?:{lead_in})\s+)*(?:{answer_in}|{in_please})");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Returns the last request for a language in `words`, which are in lower case.
pub(super) fn find_request(words: &str) -> Option<LanguageRequest> {
    let request = REQUEST.captures_iter(words).last()?;
    let name = request.get(1).or(request.get(2))?;

    let Some(requested) = KnownLanguage::by_name(name.as_str()) else {
        if is_any_language(name.as_str()) {
            return Some(LanguageRequest::Unclear);
        }
        // A request such as “answer in one line” is not about a language.
        return None;
    };

    let names_another_later = words[name.end()..]
        .split(|c: char| !c.is_alphabetic())
        .filter_map(KnownLanguage::by_name)
        .any(|later| later.code != requested.code);
    if names_another_later {
        return Some(LanguageRequest::Unclear);
    }
    Some(LanguageRequest::Known(requested))
}

fn is_any_language(english_name: &str) -> bool {
    whatlang::Lang::all()
        .iter()
        .any(|language| language.eng_name().eq_ignore_ascii_case(english_name))
}
