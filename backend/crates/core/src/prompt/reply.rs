//! Finds JSON in the text of a model's reply.

use serde::de::DeserializeOwned;

/// Only this many opening braces are tried, since each try may read the rest of the reply.
const MAX_CANDIDATES: usize = 64;

/// Returns each JSON object in a reply that deserialises as `T`. The objects may have a code fence
/// or other words around them.
pub fn json_objects_in<T: DeserializeOwned>(reply: &str) -> impl Iterator<Item = T> {
    reply
        .match_indices('{')
        .take(MAX_CANDIDATES)
        .filter_map(|(start, _)| leading_object(&reply[start..]))
}

fn leading_object<T: DeserializeOwned>(text: &str) -> Option<T> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter();
    values.next()?.ok()
}
