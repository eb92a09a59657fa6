//! The small dialog that asks before a deletion, or asks for one name. The frame shows it for any page.

use std::sync::{Arc, LazyLock};

use futures_util::FutureExt;
use futures_util::future::LocalBoxFuture;
use leptos::prelude::*;
use leptos_router::hooks::use_location;

use super::{Dialog, FormProblem, Submit, TextField};
use crate::api::{self, Result, Work};

static ASKED: LazyLock<ArcRwSignal<Option<Question>>> = LazyLock::new(ArcRwSignal::default);

type Action = Arc<dyn Fn(String) -> LocalBoxFuture<'static, Result<()>> + Send + Sync>;

#[derive(Clone)]
pub struct Question {
    title: String,
    text: String,
    /// A label, and the text that the field starts with.
    field: Option<(&'static str, String)>,
    action: Option<(&'static str, Action)>,
}

impl Question {
    pub fn new(title: impl Into<String>, text: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            text: text.into(),
            field: None,
            action: None,
        }
    }

    pub fn with_field(self, label: &'static str, text: impl Into<String>) -> Self {
        Self {
            field: Some((label, text.into())),
            ..self
        }
    }

    /// `action` gets the field's text. The dialog stays, with the problem, if it fails.
    pub fn ask<F>(self, button: &'static str, action: impl Fn(String) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<()>> + 'static,
    {
        Self {
            action: Some((button, Arc::new(move |text| action(text).boxed_local()))),
            ..self
        }
        .tell();
    }

    /// Deletes what is at `path` in the API.
    pub fn ask_to(self, button: &'static str, path: &str) {
        let path = path.to_owned();
        self.ask(button, move |_| {
            let path = path.clone();
            async move { api::delete(&path).await }
        });
    }

    /// Only explains, as when something cannot be deleted.
    pub fn tell(self) {
        ASKED.set(Some(self));
    }
}

#[component]
pub fn Questions() -> impl IntoView {
    let page = use_location().pathname;
    Effect::watch(move || page.get(), |_, _, _| ASKED.set(None), false);
    move || ASKED.get().map(|question| view! { <Asked question /> })
}

#[component]
fn Asked(question: Question) -> impl IntoView {
    let Question {
        title,
        text,
        field,
        action,
    } = question;
    let (label, start) = field.unzip();
    let (button, action) = action.unzip();
    let (work, value) = (Work::default(), RwSignal::new(start.unwrap_or_default()));
    let close = || ASKED.set(None);
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        if let Some(action) = &action {
            work.run(action(value.get_untracked()).map(move |outcome| outcome.map(|()| close())));
        }
    };
    view! {
        <Dialog title close>
            <form on:submit=submit>
                <div class="body">
                    {(!text.is_empty()).then(|| view! { <p class="muted">{text}</p> })}
                    {label.map(|label| view! { <TextField label name="name" value work /> })}
                    <FormProblem work fields=&["name"] />
                </div>
                <footer>
                    <button type="button" class="button" on:click=move |_| close()>
                        {if button.is_some() { "Cancel" } else { "OK" }}
                    </button>
                    {button
                        .map(|button| {
                            view! {
                                <Submit work danger=label.is_none()>
                                    {button}
                                </Submit>
                            }
                        })}
                </footer>
            </form>
        </Dialog>
    }
}
