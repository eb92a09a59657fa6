//! Builds the bodies of PATCH requests.
//!
//! A patch holds only the fields that were edited, with the values that the page had seen. So it
//! can neither undo nor overwrite what was changed elsewhere in the meantime.

use serde::{Serialize, Serializer};
use serde_json::{Map, Value, json};
use waypost_api::SEEN_FIELD;

#[derive(Debug, Default)]
pub struct Patch {
    fields: Map<String, Value>,
    seen: Map<String, Value>,
}

impl Patch {
    /// Returns the fields of `edited` that differ from `saved`.
    pub fn between(saved: &impl Serialize, edited: &impl Serialize) -> Self {
        Self::as_shown(saved, saved, edited)
    }

    /// Returns the fields of `edited` that differ from `shown`. This is for a form that shows an
    /// object in another shape than the server has `saved` it in.
    pub fn as_shown(
        saved: &impl Serialize,
        shown: &impl Serialize,
        edited: &impl Serialize,
    ) -> Self {
        let saved = json!(saved);
        let shown = json!(shown);
        let mut patch = Self::default();
        let Value::Object(edited) = json!(edited) else {
            return patch;
        };

        for (name, value) in edited {
            if !is_same(&shown[&name], &value) {
                patch.seen.insert(name.clone(), saved[&name].clone());
                patch.fields.insert(name, value);
            }
        }
        patch
    }

    /// Sends a field whether or not it was edited.
    pub fn set(&mut self, name: &str, value: Value) {
        self.fields.insert(name.to_owned(), value);
    }

    /// Returns the values that the edited fields had before, as an object.
    pub fn replaced_values(&self) -> Value {
        self.seen.clone().into()
    }
}

impl Serialize for Patch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut body = self.fields.clone();
        body.insert(SEEN_FIELD.to_owned(), self.replaced_values());
        body.serialize(serializer)
    }
}

/// JSON tells `2` from `2.0`, but a person does not.
fn is_same(one: &Value, other: &Value) -> bool {
    one == other || (one.is_number() && one.as_f64() == other.as_f64())
}

/// The last saved state of a form that can be saved many times.
#[derive(Debug)]
pub struct SavedForm {
    saved: Value,
    /// This differs from `saved` where the server tidied what was typed.
    shown: Value,
}

impl SavedForm {
    pub fn new(saved: &impl Serialize) -> Self {
        Self {
            saved: json!(saved),
            shown: json!(saved),
        }
    }

    /// Returns the fields that were edited since the form was filled or last saved.
    pub fn patch(&self, edited: &impl Serialize) -> Patch {
        Patch::as_shown(&self.saved, &self.shown, edited)
    }

    /// Records that the server has accepted `patch`, and answered with `reply`.
    pub fn record(&mut self, patch: &Patch, reply: &Value) {
        for (name, sent) in &patch.fields {
            self.shown[name] = sent.clone();
            self.saved[name] = reply.get(name).unwrap_or(sent).clone();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_edited_fields_are_sent_with_what_was_seen() {
        let saved = json!({"name": "a", "route": "default", "enabled": true});
        let edited = json!({"name": "a", "route": null});
        assert_eq!(
            json!(Patch::between(&saved, &edited)),
            json!({"route": null, "seen": {"route": "default"}})
        );
    }

    #[test]
    fn a_number_in_another_form_is_not_an_edit() {
        let patch = Patch::between(&json!({"hours": 2.0}), &json!({"hours": 2}));
        assert_eq!(json!(patch), json!({"seen": {}}));
    }

    #[test]
    fn a_field_that_is_set_is_sent_unedited() {
        let saved = json!({"tools": ["read"]});
        let mut patch = Patch::between(&saved, &saved);
        patch.set("tools", json!(["read"]));
        assert_eq!(json!(patch), json!({"tools": ["read"], "seen": {}}));
    }

    #[test]
    fn a_value_that_the_server_tidied_is_not_sent_again() {
        let mut form = SavedForm::new(&json!({"url": "a"}));
        let typed = json!({"url": " b "});
        form.record(&form.patch(&typed), &json!({"url": "b"}));

        assert_eq!(json!(form.patch(&typed)), json!({"seen": {}}));
        assert_eq!(
            json!(form.patch(&json!({"url": "c"}))),
            json!({"url": "c", "seen": {"url": "b"}})
        );
    }

    #[test]
    fn a_reply_does_not_make_a_change_from_elsewhere_count_as_seen() {
        let mut form = SavedForm::new(&json!({"day": 1, "month": 1}));
        let patch = form.patch(&json!({"day": 2, "month": 1}));
        form.record(&patch, &json!({"day": 2, "month": 30}));

        assert_eq!(
            json!(form.patch(&json!({"day": 2, "month": 5}))),
            json!({"month": 5, "seen": {"month": 1}})
        );
    }
}
