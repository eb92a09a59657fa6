//! Where one secret comes from: pasted now, or a ref to a variable, a file or a stored secret.

use leptos::prelude::*;
use waypost_api::{NewSecret, Pasted, SecretStatus, stored_ref};

use super::{FieldProblem, Segments, Select};
use crate::api::{self, Work};

#[derive(Clone, Copy, PartialEq)]
enum Source {
    Paste,
    Variable,
    File,
    Stored,
}

/// Each with its label and the beginning of its ref.
const SOURCES: [(Source, &str, &str); 4] = [
    (Source::Paste, "Paste", ""),
    (Source::Variable, "Variable", "env:"),
    (Source::File, "File", "file:"),
    (Source::Stored, "Stored", "store:"),
];

#[derive(Clone, Copy)]
pub struct KeyForm {
    source: RwSignal<Source>,
    /// What was typed for each source, so that looking at another loses nothing.
    typed: [RwSignal<String>; 4],
    /// The ref that the form began with. An empty field keeps it, and only “Remove it” takes it away.
    kept: RwSignal<Option<String>>,
    /// Where a pasted value went, which a corrected one replaces.
    stored_as: StoredValue<Option<String>>,
}

impl KeyForm {
    /// Shows `chosen`. Without it, `usual` waits under its own source.
    pub fn new(chosen: Option<&str>, usual: Option<&String>) -> Self {
        let name_in = |reference: Option<&str>, prefix: &str| {
            Some(
                reference?
                    .strip_prefix(prefix)
                    .filter(|_| !prefix.is_empty())?
                    .to_owned(),
            )
        };
        let source = SOURCES
            .iter()
            .find(|(.., prefix)| name_in(chosen, prefix).is_some())
            .map_or(Source::Paste, |found| found.0);
        let start = chosen.or(usual.map(String::as_str));
        Self {
            source: RwSignal::new(source),
            typed: SOURCES
                .map(|(.., prefix)| RwSignal::new(name_in(start, prefix).unwrap_or_default())),
            kept: RwSignal::new(chosen.map(str::to_owned)),
            stored_as: StoredValue::default(),
        }
    }

    /// A ref, or a pasted value.
    pub fn sent(self) -> (Option<String>, Option<Pasted>) {
        let source = self.source.get_untracked();
        let (typed, (.., prefix)) = (
            self.typed[source as usize].get_untracked(),
            SOURCES[source as usize],
        );
        match source {
            _ if typed.trim().is_empty() => (self.kept.get_untracked(), None),
            Source::Paste => (None, Some(Pasted::new(typed))),
            _ => (
                Some(format!(
                    "{prefix}{}",
                    typed
                        .trim()
                        .trim_start_matches(prefix)
                        .trim_start_matches('$')
                )),
                None,
            ),
        }
    }

    /// A ref, for an endpoint that takes no pasted value. One is stored first, under a name like `user`.
    pub fn stored(self, user: String) -> impl Future<Output = api::Result<Option<String>>> {
        let (sent, before) = (self.sent(), self.stored_as.get_value());
        async move {
            let (reference, Some(pasted)) = sent else {
                return Ok(sent.0);
            };
            let stored =
                store_secret(&user, before.or(reference), pasted.expose().to_owned()).await?;
            self.stored_as.try_set_value(Some(stored.clone()));
            Ok(Some(stored))
        }
    }
}

/// Gives its ref: `replacing`, or else a new one with a name like `user`.
pub async fn store_secret(
    user: &str,
    replacing: Option<String>,
    value: String,
) -> api::Result<String> {
    let known = api::list::<SecretStatus>("/secrets").await?;
    let new = (1..)
        .map(|copy| stored_ref(user, copy))
        .find(|new| known.iter().all(|secret| secret.reference != *new));
    let reference = replacing.or(new).unwrap_or_default();
    let path = format!("/secrets/{}", reference.trim_start_matches("store:"));
    api::put(
        &path,
        &NewSecret {
            value: Pasted::new(value),
        },
    )
    .await
    .map(|()| reference)
}

/// `fields` are the API's names of the value and of its ref.
#[component]
pub fn KeyField(
    key: KeyForm,
    label: &'static str,
    fields: [&'static str; 2],
    #[prop(into)] hint: String,
    work: Work,
) -> impl IntoView {
    let secrets = api::resource(|| api::list::<SecretStatus>("/secrets"));
    let stored = Memo::new(move |_| {
        let secrets = secrets.get().and_then(Result::ok).unwrap_or_default();
        let names = secrets
            .iter()
            .filter_map(|secret| secret.reference.strip_prefix("store:"));
        let none = (String::new(), "None".to_owned());
        [none]
            .into_iter()
            .chain(names.map(|name| (name.to_owned(), name.to_owned())))
            .collect::<Vec<_>>()
    });
    let invalid = move || {
        fields
            .iter()
            .find_map(|field| work.problem_in(field))
            .map(|_| "true")
    };
    let field = move |source: Source| {
        let typed = key.typed[source as usize];
        let input = |label: &'static str, kind: &'static str| {
            let complete = if source == Source::Paste {
                "new-password"
            } else {
                "off"
            };
            view! {
                <input
                    type=kind
                    aria-label=label
                    aria-invalid=invalid
                    autocomplete=complete
                    spellcheck="false"
                    bind:value=typed
                />
            }
            .into_any()
        };
        match source {
            Source::Paste => input("Pasted value", "password"),
            Source::Variable => input("Variable name", "text"),
            Source::File => input("File name", "text"),
            Source::Stored => {
                view! { <Select label="Stored secret" options=stored value=typed set=move |name| typed.set(name) /> }
                    .into_any()
            }
        }
    };
    let explanation = move || match key.source.get() {
        Source::Paste => {
            format!("{hint} What you paste is stored encrypted, and never shown again.")
        }
        Source::Variable => "The name of a variable in the server's environment.".to_owned(),
        Source::File => {
            "The name of a file in the server's secrets folder. It is read for each request."
                .to_owned()
        }
        Source::Stored => {
            "A secret that was pasted before. Its value is replaced on the Secrets page.".to_owned()
        }
    };
    let kept_hint = move || {
        let is_empty = key.typed[key.source.get() as usize]
            .read()
            .trim()
            .is_empty();
        let kept = key.kept.get().filter(|_| is_empty)?;
        Some(view! {
            <p class="hint">
                "With nothing here, the key stays " <code>{kept}</code> ". "
                <button type="button" class="link" on:click=move |_| key.kept.set(None)>
                    "Remove it"
                </button>
            </p>
        })
    };
    let options = SOURCES.map(|(source, label, _)| (source, label)).to_vec();
    view! {
        <div class="field" role="group" aria-label=label>
            <div class="row">
                <span class="label">{label}</span>
                <Segments label="Source" options value=key.source set=move |source| key.source.set(source) />
            </div>
            <For each=move || [key.source.get()] key=|source| *source as usize children=field />
            {fields.map(|name| view! { <FieldProblem work name /> }).into_iter().collect_view()}
            <p class="hint">{explanation}</p>
            {kept_hint}
        </div>
    }
}
