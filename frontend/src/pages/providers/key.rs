//! Where a provider's key comes from: pasted now, or a ref to a variable, a file or a stored secret.

use leptos::prelude::*;
use waypost_api::{Pasted, Preset, Provider, SecretStatus};

use crate::api::{self, Work};
use crate::components::{FieldProblem, Select};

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
    pub is_needed: bool,
    source: RwSignal<Source>,
    /// What was typed for each source, so that looking at another loses nothing.
    typed: [RwSignal<String>; 4],
}

impl KeyForm {
    pub fn new(provider: &Provider, preset: &Preset, is_new: bool) -> Self {
        let saved = provider.credential_ref.as_deref().unwrap_or_default();
        let suggested = preset.credential_ref.as_deref().filter(|_| is_new).unwrap_or(saved);
        let name_in = |reference: &str, prefix: &str| {
            reference.strip_prefix(prefix).filter(|_| !prefix.is_empty()).map(str::to_owned)
        };
        let source =
            SOURCES.iter().find(|(.., prefix)| name_in(saved, prefix).is_some()).map_or(Source::Paste, |found| found.0);
        Self {
            is_needed: preset.key_hint.is_some() || !saved.is_empty(),
            source: RwSignal::new(source),
            typed: SOURCES.map(|(.., prefix)| RwSignal::new(name_in(suggested, prefix).unwrap_or_default())),
        }
    }

    /// The provider's `credential_ref` and `credential`.
    pub fn sent(self) -> (Option<String>, Option<Pasted>) {
        let source = self.source.get_untracked();
        let (typed, (.., prefix)) = (self.typed[source as usize].get_untracked(), SOURCES[source as usize]);
        match source {
            _ if typed.trim().is_empty() => (None, None),
            Source::Paste => (None, Some(Pasted::new(typed))),
            _ => (Some(format!("{prefix}{}", typed.trim().trim_start_matches(prefix).trim_start_matches('$'))), None),
        }
    }
}

#[component]
pub fn KeyField(key: KeyForm, hint: String, work: Work) -> impl IntoView {
    let secrets = api::resource(|| api::list::<SecretStatus>("/secrets"));
    let stored = Memo::new(move |_| {
        let secrets = secrets.get().and_then(Result::ok).unwrap_or_default();
        let names = secrets.iter().filter_map(|secret| secret.reference.strip_prefix("store:"));
        let none = (String::new(), "No key".to_owned());
        [none].into_iter().chain(names.map(|name| (name.to_owned(), name.to_owned()))).collect::<Vec<_>>()
    });
    let tab = move |(source, label, _): (Source, &'static str, _)| {
        let pressed = move || (key.source.get() == source).to_string();
        view! {
            <button type="button" aria-pressed=pressed on:click=move |_| key.source.set(source)>
                {label}
            </button>
        }
    };
    let invalid = move || work.problem_in("credential").or(work.problem_in("credential_ref")).map(|_| "true");
    let field = move |source: Source| {
        let typed = key.typed[source as usize];
        let input = |label: &'static str, kind: &'static str| {
            let complete = if source == Source::Paste { "new-password" } else { "off" };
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
            Source::Paste => input("API key", "password"),
            Source::Variable => input("Variable name", "text"),
            Source::File => input("File name", "text"),
            Source::Stored => {
                view! { <Select label="Stored secret" options=stored value=typed set=move |name| typed.set(name) /> }
                    .into_any()
            }
        }
    };
    let explanation = move || match key.source.get() {
        Source::Paste => format!("{hint} A pasted key is stored encrypted, and never shown again."),
        Source::Variable => "The name of a variable in the server's environment.".to_owned(),
        Source::File => "The name of a file in the server's secrets folder. It is read for each request.".to_owned(),
        Source::Stored => "A secret that was pasted before. Its value is replaced on the Secrets page.".to_owned(),
    };
    view! {
        <div class="field" role="group" aria-label="Key">
            <div class="row">
                <span class="label">"Key"</span>
                <div class="segments">{SOURCES.map(tab).into_iter().collect_view()}</div>
            </div>
            <For each=move || [key.source.get()] key=|source| *source as usize children=field />
            <FieldProblem work name="credential" />
            <FieldProblem work name="credential_ref" />
            <p class="hint">{explanation}</p>
        </div>
    }
}
