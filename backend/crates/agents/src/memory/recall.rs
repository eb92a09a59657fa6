//! Which memories bear on a message. It asks no model, so it costs nothing and delays nothing.

use std::collections::HashSet;

use uuid::Uuid;
use waypost_api::Memory;
use waypost_core::error::Result;
use waypost_text::words::Language;

use super::Memories;

const MAX_BY_WORDS: usize = 8;
const MAX_ALWAYS: usize = 12;
const READ_BYTES: usize = 4000;

impl Memories {
    pub async fn recall(&self, owner: Uuid, message: &str) -> Result<Vec<Memory>> {
        Ok(relevant(self.list(owner).await?, message))
    }
}

/// A word counts for more the fewer memories have it. `all` has the latest first.
pub(super) fn relevant(all: Vec<Memory>, message: &str) -> Vec<Memory> {
    let message = &message[..message.floor_char_boundary(READ_BYTES)];
    let (language, (always, others)): (_, (Vec<_>, Vec<_>)) = (
        Language::of(message),
        all.into_iter().partition(|memory| memory.fact.always),
    );
    let wanted = stems(language, message);
    let shared = |memory: &Memory| {
        &stems(
            language,
            &format!("{} {}", memory.fact.text, memory.fact.topics),
        ) & &wanted
    };
    let others: Vec<_> = others
        .into_iter()
        .map(|memory| (shared(&memory), memory))
        .filter(|(shared, _)| !shared.is_empty())
        .collect();
    let worth = |stem: &String| {
        (
            stem.clone(),
            1_000_000
                / others
                    .iter()
                    .filter(|(shared, _)| shared.contains(stem))
                    .count()
                    .max(1),
        )
    };
    let worth: std::collections::HashMap<_, _> = wanted.iter().map(worth).collect();
    let mut others = others;
    others.sort_by_cached_key(|(shared, _)| {
        std::cmp::Reverse(shared.iter().map(|stem| worth[stem]).sum::<usize>())
    });
    let by_words = others
        .into_iter()
        .map(|(_, memory)| memory)
        .take(MAX_BY_WORDS);
    always
        .into_iter()
        .take(MAX_ALWAYS)
        .chain(by_words)
        .collect()
}

/// Without the words that any message or any fact may have.
pub(super) fn stems(language: Language, text: &str) -> HashSet<String> {
    const COMMON: &str = "i me my mine we our you your he she his her user s t am do does did have has had can could \
        should would what which who when where why how please tell about from to a an the is are of in for it and on with this that";
    let common = language.stems(COMMON);
    language
        .telling_stems(text)
        .into_iter()
        .filter(|stem| !common.contains(stem))
        .collect()
}

#[cfg(test)]
mod tests {
    use waypost_api::Fact;

    use super::*;

    #[test]
    fn a_memory_is_recalled_by_its_words_or_its_topics_or_always() {
        let memory = |(text, topics, always): (&str, &str, bool)| {
            let fact = Fact {
                text: text.into(),
                topics: topics.into(),
                always,
            };
            Memory {
                id: Uuid::nil(),
                fact,
                updated_at: Default::default(),
            }
        };
        let all = [
            ("I have two cats", "pets", false),
            ("I am vegan", "food dinner", false),
            ("Be brief", "", true),
        ];
        let recalled = |message| {
            relevant(all.map(memory).into(), message)
                .into_iter()
                .map(|memory| memory.fact.text)
        };
        assert!(recalled("What should I have for dinner?").eq(["Be brief", "I am vegan"]));
        assert!(recalled("Is my CAT too fat?").eq(["Be brief", "I have two cats"]));
    }
}
