//! A message that was sent, and that the server has not confirmed. It may have arrived all the
//! same, so sending it again uses the same idempotency key.

use leptos::prelude::*;
use serde_json::json;
use waypost_api::NewMessage;

use crate::storage;

/// The last message that got no reply. It is stored like a draft, so it outlives a reload. A clone
/// also outlives its page, as a request in progress does.
#[derive(Clone)]
pub struct Unconfirmed {
    storage_key: String,
    message: ArcRwSignal<Option<NewMessage>>,
}

impl Unconfirmed {
    /// Loads the message that is stored for `place`, which names a chat or a form.
    pub fn new(place: &str) -> Self {
        let storage_key = format!("draft.unconfirmed.{place}");
        let kept = storage::recall(&storage_key).and_then(|kept| serde_json::from_str(&kept).ok());
        Self {
            storage_key,
            message: ArcRwSignal::new(kept),
        }
    }

    /// Loads the message that is stored for “Answer again” and for edits, which do not use the
    /// composer.
    pub fn of_versions(chat: uuid::Uuid) -> Self {
        Self::new(&format!("version.{chat}"))
    }

    pub fn get(&self) -> Option<NewMessage> {
        self.message.get()
    }

    /// Returns the message with its idempotency key, which is new unless this very message is still
    /// unconfirmed.
    pub fn begin(&self, mut message: NewMessage) -> NewMessage {
        let earlier = self.message.get_untracked();
        message.idempotency_key = earlier
            .as_ref()
            .and_then(|earlier| earlier.idempotency_key.clone());
        if earlier.as_ref() != Some(&message) {
            message.idempotency_key = Some(crate::api::new_idempotency_key());
        }
        storage::remember(&self.storage_key, &json!(message).to_string());
        self.message.set(Some(message.clone()));
        message
    }

    pub fn confirm(&self) {
        storage::remember(&self.storage_key, "");
        self.message.set(None);
    }
}
