//! The bodies of PATCH requests. Each holds only what was edited, with the values that the page had seen, so it can
//! neither undo nor overwrite what was changed elsewhere meanwhile.

use leptos::prelude::*;
use serde::Serialize;
use serde_json::{Map, Value, json};
use waypost_api::SEEN_FIELD;

use super::Result;

/// The fields in which `edited` differs from `stored`.
pub fn changes(stored: &impl Serialize, edited: &impl Serialize) -> Value {
    changes_as_shown(stored, stored, edited)
}

/// For a form that shows an object in another shape than the server stores it in.
pub fn changes_as_shown(
    stored: &impl Serialize,
    shown: &impl Serialize,
    edited: &impl Serialize,
) -> Value {
    let stored = json!(stored);
    let shown = json!(shown);
    let mut body = Map::new();
    let mut seen = Map::new();
    for (name, value) in json!(edited).as_object().into_iter().flatten() {
        if !is_same(&shown[name], value) {
            body.insert(name.clone(), value.clone());
            seen.insert(name.clone(), stored[name].clone());
        }
    }
    body.insert(SEEN_FIELD.to_owned(), seen.into());
    body.into()
}

/// JSON tells `2` from `2.0`, and a person does not.
fn is_same(one: &Value, other: &Value) -> bool {
    one == other || (one.is_number() && one.as_f64() == other.as_f64())
}

/// What a form that stays on its page began from, and has saved since.
#[derive(Clone, Copy)]
pub struct Baseline {
    stored: StoredValue<Value>,
    /// It differs from `stored` where the server tidied what was typed.
    shown: StoredValue<Value>,
}

impl Baseline {
    pub fn new(stored: &impl Serialize) -> Self {
        Self {
            stored: StoredValue::new(json!(stored)),
            shown: StoredValue::new(json!(stored)),
        }
    }

    /// Saves the fields that were edited since the form was filled or last saved.
    pub async fn save(self, path: &str, edited: &impl Serialize) -> Result<()> {
        let Some((stored, shown)) = self.stored.try_get_value().zip(self.shown.try_get_value())
        else {
            return Ok(());
        };
        let body = changes_as_shown(&stored, &shown, edited);
        let reply: Value = super::parse(&super::write(super::Method::PATCH, path, &body).await?)?;
        for (name, sent) in body
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(name, _)| *name != SEEN_FIELD)
        {
            self.shown
                .try_update_value(|shown| shown[name] = sent.clone());
            self.stored
                .try_update_value(|stored| stored[name] = reply.get(name).unwrap_or(sent).clone());
        }
        Ok(())
    }
}
