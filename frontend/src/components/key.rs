//! The field that says where a secret comes from: a pasted value, a variable, a file or a stored
//! secret.

use leptos::prelude::*;
use waypost_api::Pasted;
use waypost_frontend_logic::key::{KeyInput, KeySource, unused_ref};

use super::{FieldProblem, Segments, Select, options_with_empty};
use crate::api::{self, Work};

#[derive(Clone, Copy)]
pub struct KeyForm {
    source: RwSignal<KeySource>,
    /// Each source keeps its own text, so that looking at another source loses nothing.
    typed: [RwSignal<String>; 4],
    /// The ref that the form began with. An empty field keeps it, and only “Remove it” clears it.
    kept: RwSignal<Option<String>>,
    /// The ref under which a pasted value was stored, so that a corrected value replaces it.
    stored_as: StoredValue<Option<String>>,
}

impl KeyForm {
    /// Starts with the `current` ref. Without one, the `suggested` ref is filled in under its own
    /// source.
    pub fn new(current: Option<&str>, suggested: Option<&String>) -> Self {
        let source = current.and_then(KeySource::of_ref);
        let initial = current
            .or(suggested.map(String::as_str))
            .unwrap_or_default();
        let typed = KeySource::ALL.map(|source| {
            let name = source.name_in(initial).unwrap_or_default();
            RwSignal::new(name.to_owned())
        });
        Self {
            source: RwSignal::new(source.unwrap_or(KeySource::Paste)),
            typed,
            kept: RwSignal::new(current.map(str::to_owned)),
            stored_as: StoredValue::default(),
        }
    }

    pub fn input(self) -> KeyInput {
        let source = self.source.get_untracked();
        let typed = self.typed[source as usize].get_untracked();
        KeyInput::parse(source, typed, self.kept.get_untracked())
    }

    /// Returns a ref, for an endpoint that takes no pasted value. A pasted value is stored first,
    /// under a name that is made from `owner`.
    pub fn into_ref(self, owner: String) -> impl Future<Output = api::Result<Option<String>>> {
        let input = self.input();
        let stored_as = self.stored_as.get_value();
        async move {
            let Some(pasted) = input.pasted else {
                return Ok(input.reference);
            };
            let reference = store_secret(&owner, stored_as, pasted).await?;
            self.stored_as.try_set_value(Some(reference.clone()));
            Ok(Some(reference))
        }
    }
}

/// Stores a value, and returns its ref: `replacing`, or else a new one that is named after `owner`.
pub async fn store_secret(
    owner: &str,
    replacing: Option<String>,
    value: Pasted,
) -> api::Result<String> {
    let known = api::secrets::list().await?;
    let reference = replacing.unwrap_or_else(|| unused_ref(owner, &known));
    api::secrets::store(reference.trim_start_matches("store:"), value).await?;
    Ok(reference)
}

/// The field for one secret. `fields` are the API's names for its value and for its ref.
#[component]
pub fn KeyField(
    key: KeyForm,
    label: &'static str,
    fields: [&'static str; 2],
    #[prop(into)] hint: String,
    work: Work,
) -> impl IntoView {
    let secrets = api::resource(api::secrets::list);
    let stored = Memo::new(move |_| {
        let secrets = secrets.get().and_then(Result::ok).unwrap_or_default();
        let names = secrets
            .iter()
            .filter_map(|secret| secret.reference.strip_prefix("store:"));
        options_with_empty("None", names.map(str::to_owned))
    });
    let invalid = move || {
        fields
            .iter()
            .find_map(|field| work.problem_in(field))
            .map(|_| "true")
    };
    let field = move |source: KeySource| {
        let typed = key.typed[source as usize];
        let input = |label: &'static str, kind: &'static str| {
            let complete = if source == KeySource::Paste {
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
            KeySource::Paste => input("Pasted value", "password"),
            KeySource::Variable => input("Variable name", "text"),
            KeySource::File => input("File name", "text"),
            KeySource::Stored => view! {
                <Select
                    label="Stored secret"
                    options=stored
                    value=typed
                    set=move |name| typed.set(name)
                />
            }
            .into_any(),
        }
    };
    let explanation = move || match key.source.get() {
        KeySource::Paste => {
            format!("{hint} What you paste is stored encrypted, and never shown again.")
        }
        KeySource::Variable => "The name of a variable in the server's environment.".to_owned(),
        KeySource::File => {
            "The name of a file in the server's secrets folder. It is read for each request."
                .to_owned()
        }
        KeySource::Stored => {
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
    let options = vec![
        (KeySource::Paste, "Paste"),
        (KeySource::Variable, "Variable"),
        (KeySource::File, "File"),
        (KeySource::Stored, "Stored"),
    ];
    view! {
        <div class="field" role="group" aria-label=label>
            <div class="row">
                <span class="label">{label}</span>
                <Segments
                    label="Source"
                    options
                    value=key.source
                    set=move |source| key.source.set(source)
                />
            </div>
            <For each=move || [key.source.get()] key=|source| *source as usize children=field />
            {fields.map(|name| view! { <FieldProblem work name /> }).into_iter().collect_view()}
            <p class="hint">{explanation}</p>
            {kept_hint}
        </div>
    }
}
