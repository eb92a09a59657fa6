//! Labelled form fields. Each shows the problem that the server found in it.

use leptos::html;
use leptos::prelude::*;
use web_sys::{ScrollIntoViewOptions, ScrollLogicalPosition};

use crate::api::Work;

/// `name` is the field's name in the API. Children go under the input, as its hint.
#[component]
pub fn TextField(
    label: &'static str,
    name: &'static str,
    value: RwSignal<String>,
    work: Work,
    #[prop(optional)] placeholder: &'static str,
    #[prop(optional)] secret: bool,
    /// For a password manager, in place of what `secret` implies.
    #[prop(optional)]
    autocomplete: Option<&'static str>,
    #[prop(optional)] rows: Option<u8>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let (id, notes) = (format!("field-{name}"), format!("notes-{name}"));
    let input = match rows {
        Some(rows) => view! { <textarea rows=rows bind:value=value></textarea> }.into_any(),
        None => view! {
            <input
                type=if secret { "password" } else { "text" }
                autocomplete=autocomplete.unwrap_or(if secret { "new-password" } else { "off" })
                autocapitalize="none"
                spellcheck="false"
                bind:value=value
            />
        }
        .into_any(),
    };
    let shared = view! {
        <{..}
            id=id.clone()
            placeholder=placeholder
            aria-describedby=notes.clone()
            aria-invalid=move || work.problem_in(name).map(|_| "true")
        />
    };
    view! {
        <div class="field">
            <label for=id>{label}</label>
            {input.add_any_attr(shared)}
            <div id=notes class="notes">
                <FieldProblem work name />
                {children.map(|hint| view! { <p class="hint">{hint()}</p> })}
            </div>
        </div>
    }
}

/// Children say what it means.
#[component]
pub fn Check(
    #[prop(into)] on: Signal<bool>,
    set: impl Fn(bool) + 'static,
    children: Children,
) -> impl IntoView {
    view! {
        <label class="check">
            <input type="checkbox" prop:checked=on on:change=move |event| set(event_target_checked(&event)) />
            {children()}
        </label>
    }
}

/// `options` are values with their labels.
#[component]
pub fn Select(
    #[prop(into)] label: String,
    #[prop(into)] options: Signal<Vec<(String, String)>>,
    #[prop(into)] value: Signal<String>,
    set: impl Fn(String) + 'static,
) -> impl IntoView {
    let option = move |(option, label): (String, String)| {
        view! {
            <option value=option.clone() prop:selected=move || *value.read() == option>
                {label}
            </option>
        }
    };
    view! {
        <select aria-label=label on:change=move |event| set(event_target_value(&event))>
            {move || options.get().into_iter().map(option).collect_view()}
        </select>
    }
}

/// A [`Select`] under its label. Its children come below it.
#[component]
pub fn SelectField(
    label: &'static str,
    #[prop(into)] options: Signal<Vec<(String, String)>>,
    #[prop(into)] value: Signal<String>,
    set: impl Fn(String) + 'static,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let select = view! { <Select label options value set /> };
    view! {
        <div class="field">
            <span class="label">{label}</span>
            {select}
            {children.map(|children| children())}
        </div>
    }
}

#[component]
pub fn FieldProblem(work: Work, name: &'static str) -> impl IntoView {
    move || {
        work.problem_in(name)
            .map(|message| view! { <Alert message /> })
    }
}

/// Shows a problem that is in none of the `fields` that show their own.
#[component]
pub fn FormProblem(work: Work, #[prop(optional)] fields: &'static [&'static str]) -> impl IntoView {
    move || {
        let problem = work
            .problem
            .get()
            .filter(|_| fields.iter().all(|field| work.problem_in(field).is_none()));
        problem.map(|problem| view! { <Alert message=problem.message /> })
    }
}

#[component]
fn Alert(message: String) -> impl IntoView {
    let alert = NodeRef::<html::P>::new();
    alert.on_load(|alert| {
        let options = ScrollIntoViewOptions::new();
        options.set_block(ScrollLogicalPosition::Nearest);
        alert.scroll_into_view_with_scroll_into_view_options(&options);
    });
    view! {
        <p node_ref=alert class="problem" role="alert">
            {message}
        </p>
    }
}
