//! The named decisions, and the dialog that adds or changes one.

use leptos::prelude::*;
use waypost_api::{NO, NamedDecision, Risk, YES};
use waypost_frontend_logic::decision_question::{options_text, parse_options};

use crate::api::{self, Work};
use crate::browser;
use crate::components::{
    AddLink, FieldProblem, FormDialog, Segments, SelectField, TextField, addressed_dialog, each,
    edit_and_delete, loaded, options_with_empty, typed_number,
};

#[component]
pub fn NamedCard() -> impl IntoView {
    let row = |decision: Memo<NamedDecision>| {
        let name = decision.get().name;
        let rule = move || {
            let NamedDecision {
                go_ahead,
                risk,
                threshold,
                ..
            } = decision.get();
            let kind = go_ahead.map_or("A choice".to_owned(), |answer| {
                format!("A gate that goes ahead on “{answer}”")
            });
            format!(
                "{kind} · {risk}{}",
                threshold
                    .map(|own| format!(" · threshold {own}"))
                    .unwrap_or_default()
            )
        };
        view! {
            <li>
                <div>
                    <p class="row wrap">
                        <strong>{name.clone()}</strong>
                        <span class="hint">{rule}</span>
                    </p>
                    <p class="muted">{move || decision.get().description}</p>
                </div>
                <div class="actions">
                    {edit_and_delete(
                        "decisions/named",
                        &name,
                        api::decisions::delete_named,
                        || "Callers that name it will get an error.".to_owned(),
                    )}
                </div>
            </li>
        }
    };
    let list = move |all: Memo<Vec<NamedDecision>>| {
        let find = move |name: &str| all.get().into_iter().find(|one| one.name == name);
        view! {
            {addressed_dialog(find, |saved| view! { <NamedDialog saved /> })}
            <ul class="rows">{each(move || all.get(), |one| one.name.clone(), row)}</ul>
        }
    };
    view! {
        <section class="card">
            <header>
                <p class="muted">
                    "Questions that callers use by name, so that their wording and thresholds are \
                     kept in one place."
                </p>
                <AddLink path="/decisions/named?new">"Add a decision"</AddLink>
            </header>
            {loaded(api::resource(api::decisions::list_named), list)}
        </section>
    }
}

#[component]
fn NamedDialog(saved: Option<NamedDecision>) -> impl IntoView {
    let title = saved.as_ref().map_or("Add a decision".to_owned(), |saved| {
        format!("Edit {}", saved.name)
    });
    let start = saved.clone().unwrap_or_default();
    let written = options_text(&start.options);
    let threshold = start
        .threshold
        .map(|own| own.to_string())
        .unwrap_or_default();
    let name = RwSignal::new(start.name);
    let description = RwSignal::new(start.description);
    let question = RwSignal::new(start.question);
    let lines = RwSignal::new(written.clone());
    let go_ahead = RwSignal::new(start.go_ahead.unwrap_or_default());
    let threshold = RwSignal::new(threshold);
    let risk = RwSignal::new(start.risk);
    let work = Work::default();
    // Writing options as lines can lose detail, so they are parsed only if the lines were edited.
    let options = Memo::new(move |_| {
        if *lines.read() == written {
            start.options.clone()
        } else {
            parse_options(&lines.read())
        }
    });
    let answers = Signal::derive(move || {
        let mut names: Vec<_> = options
            .get()
            .into_iter()
            .map(|option| option.name)
            .collect();
        if names.is_empty() {
            names = vec![YES.to_owned(), NO.to_owned()];
        }
        // An answer that is not among the options stays listed, so that a gate never silently
        // becomes a choice.
        let chosen = go_ahead.get();
        if !chosen.is_empty() && !names.contains(&chosen) {
            names.push(chosen);
        }
        options_with_empty("None: it is a choice", names)
    });
    let save = move || {
        let own = (!threshold.read().trim().is_empty())
            .then(|| typed_number("threshold", threshold))
            .transpose();
        let typed = own.map(|own| NamedDecision {
            name: name.get(),
            description: description.get(),
            question: question.get(),
            options: options.get(),
            go_ahead: Some(go_ahead.get()).filter(|answer| !answer.is_empty()),
            risk: risk.get(),
            threshold: own.and_then(|own| own.as_f64()),
        });
        let saved = saved.clone();
        async move {
            match saved {
                Some(saved) => api::decisions::update_named(&saved, &typed?).await,
                None => api::decisions::create_named(&typed?).await,
            }
        }
    };
    let risks = vec![
        (Risk::Cheap, "Read-only or cheap"),
        (Risk::Destructive, "Destructive"),
    ];
    view! {
        <FormDialog
            title
            close=|| browser::navigate_replacing("/decisions/named")
            work
            save
            fields=&["name", "description", "question", "options", "go_ahead", "threshold"]
        >
            <TextField label="Name" name="name" value=name work />
            <TextField label="Description" name="description" value=description work>
                "Coding agents read this to know when to use it."
            </TextField>
            <TextField label="Question" name="question" value=question work rows=2 />
            <TextField
                label="Options"
                name="options"
                value=lines
                work
                rows=3
                placeholder="nas: holds the files"
            >
                "One on each line, with its meaning after a colon. Without any, the answers are \
                 yes and no."
            </TextField>
            <SelectField
                label="The answer that means going ahead"
                options=answers
                value=go_ahead
                set=move |answer| go_ahead.set(answer)
            >
                <FieldProblem work name="go_ahead" />
            </SelectField>
            <div class="field">
                <div class="row wrap">
                    <span class="label">"What is at stake"</span>
                    <Segments
                        label="What is at stake"
                        options=risks
                        value=risk
                        set=move |chosen| risk.set(chosen)
                    />
                </div>
            </div>
            <TextField
                label="Threshold"
                name="threshold"
                value=threshold
                work
                placeholder="The usual one for what is at stake"
            />
        </FormDialog>
    }
}
