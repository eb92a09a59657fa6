//! Saves a form that stays on its page, and so can be saved many times.

use leptos::prelude::*;
use serde::Serialize;
use serde_json::Value;
use waypost_frontend_logic::patch::SavedForm;

use super::topic::Topics;
use super::{Reply, request};

/// The values that a form began with or has saved since. Its edits are measured against them.
#[derive(Clone, Copy)]
pub struct Baseline(StoredValue<SavedForm>);

impl Baseline {
    pub fn new(saved: &impl Serialize) -> Self {
        Self(StoredValue::new(SavedForm::new(saved)))
    }

    /// Sends the fields of `edited` that differ from the baseline, and moves the baseline up to
    /// them. Sends nothing if the form is gone.
    pub(super) fn save(self, path: &str, edited: &impl Serialize, changed: Topics) -> Reply<()> {
        let Some(patch) = self.0.try_with_value(|form| form.patch(edited)) else {
            return Box::pin(async { Ok(()) });
        };
        let reply = request::patch(path).json(&patch).write_and_parse(changed);
        Box::pin(async move {
            let reply: Value = reply.await?;
            self.0.try_update_value(|form| form.record(&patch, &reply));
            Ok(())
        })
    }
}
