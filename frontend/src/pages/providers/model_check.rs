//! The badge that says what a probe found out about a model.

use leptos::prelude::*;
use waypost_api::ModelCheck;

pub fn check_badge(check: ModelCheck) -> impl IntoView {
    let (class, text) = match check.calls_tools {
        _ if !check.answers => ("badge bad", "no answer"),
        None => ("badge good", "answers"),
        Some(true) => ("badge good", "answers, calls tools"),
        Some(false) => ("badge warn", "answers, calls no tools"),
    };
    view! { <span class=class title=check.problem>{text}</span> }
}
