//! Reads the parts of a chat completion that decide what it can cost, without translating or copying its messages.

use std::sync::LazyLock;

use regex::bytes::Regex;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::ChatRequest;

// Within a text these quotes would be escaped, so each pattern finds only a name or a type in the JSON itself.
static IMAGE_PART: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""image_url""#).expect("the pattern is valid"));
static AUDIO_PART: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""input_audio""#).expect("the pattern is valid"));
static SEARCH_TOOL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""type"\s*:\s*"(\w+:)?(web|google|browser)_search"#).expect("the pattern is valid")
});

/// The fields with which OpenAI, xAI and Alibaba are asked to search the web.
const SEARCH_FIELDS: [&str; 3] = ["web_search_options", "search_parameters", "enable_search"];

/// The images in a request's messages.
#[derive(Default)]
pub struct Images {
    pub count: usize,
    /// How much of the request they take up.
    pub bytes: usize,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct ContentPart<'a> {
    #[serde(borrow)]
    image_url: Option<&'a RawValue>,
}

impl ChatRequest {
    pub fn images(&self) -> Images {
        let mut images = Images::default();
        let Some(messages) = self
            .fields
            .raw("messages")
            .filter(|json| IMAGE_PART.is_match(json))
        else {
            return images;
        };
        let messages: Vec<Message<'_>> = serde_json::from_slice(messages).unwrap_or_default();
        for content in messages.into_iter().filter_map(|message| message.content) {
            let parts: Vec<ContentPart<'_>> =
                serde_json::from_str(content.get()).unwrap_or_default();
            for image in parts.into_iter().filter_map(|part| part.image_url) {
                images.count += 1;
                images.bytes += image.get().len();
            }
        }
        images
    }

    /// A limit that is no positive whole number counts as none. The provider decides what to make of it.
    pub fn max_output_tokens(&self) -> Option<u32> {
        let limit = |name: &str| {
            self.fields
                .get::<u32>(name)
                .ok()
                .flatten()
                .filter(|tokens| *tokens > 0)
        };
        limit("max_completion_tokens").max(limit("max_tokens"))
    }

    /// How many answers it asks for.
    pub fn choices(&self) -> u16 {
        self.fields.get("n").ok().flatten().unwrap_or(1).max(1)
    }

    pub fn service_tier(&self) -> Option<String> {
        self.fields.get("service_tier").ok().flatten()
    }

    pub fn asks_for_search(&self) -> bool {
        let is_on = |name: &&str| self.fields.raw(name).is_some_and(|value| value != b"false");
        let plugins: Vec<Value> = self
            .fields
            .get("plugins")
            .ok()
            .flatten()
            .unwrap_or_default();
        SEARCH_FIELDS.iter().any(is_on)
            || plugins.iter().any(|plugin| plugin["id"] == "web")
            || self
                .fields
                .raw("tools")
                .is_some_and(|tools| SEARCH_TOOL.is_match(tools))
    }

    pub fn has_audio_or_makes_images(&self) -> bool {
        let modalities: Vec<String> = self
            .fields
            .get("modalities")
            .ok()
            .flatten()
            .unwrap_or_default();
        modalities.iter().any(|modality| modality != "text")
            || self
                .fields
                .raw("messages")
                .is_some_and(|messages| AUDIO_PART.is_match(messages))
    }
}
