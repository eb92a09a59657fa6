//! The banner that tells an admin when the decision model fails, or answers as another version.

use icondata_lu::{LuTriangleAlert, LuX};
use leptos::prelude::*;
use waypost_api::DecisionStatus;

use crate::browser::{self, href};
use crate::components::{Icon, IconButton};
use crate::{api, storage};

const DISMISSED: &str = "dismissed.decisions";

/// Once dismissed, it comes back only for the next outage or version.
#[component]
pub fn DecisionBanner() -> impl IntoView {
    let read = api::resource(|| api::get::<DecisionStatus>("/decisions/status"));
    api::keep_fresh(move || read.refetch());
    let status = Memo::new(move |_| read.get().and_then(Result::ok).unwrap_or_default());
    let dismissed = RwSignal::new(storage::recall(DISMISSED).unwrap_or_default());
    move || {
        let DecisionStatus {
            error,
            failing_since,
            version,
            version_since,
            previous_version,
            ..
        } = status.get();
        let (occasion, text) = match (failing_since, &error) {
            (Some(since), _) => (
                since.to_string(),
                format!(
                    "The decision model has been unavailable since {}. ",
                    browser::day_and_time(since)
                ),
            ),
            (None, Some(disabled)) => (disabled.clone(), format!("{disabled} ")),
            (None, None) => (
                version_since?.to_string(),
                format!(
                    "Decisions now come from {}, not {}. Check your thresholds. ",
                    version?, previous_version?
                ),
            ),
        };
        let mark = Some(format!("[{occasion}]")).filter(|mark| !dismissed.read().contains(mark))?;
        let dismiss = move |_| {
            // An outage must not bring back a version that was dismissed before it.
            let version = version_since
                .map(|since| format!("[{since}]"))
                .filter(|mark| dismissed.read_untracked().contains(mark));
            dismissed.set(version.unwrap_or_default() + &mark);
            storage::remember(DISMISSED, &dismissed.read_untracked());
        };
        Some(view! {
            <div class="banner" class:bad=error.is_some() role="status">
                <Icon icon=LuTriangleAlert />
                <p>{text} <a href=href("/decisions")>"See the decisions"</a></p>
                <IconButton icon=LuX label="Dismiss" press=dismiss />
            </div>
        })
    }
}
