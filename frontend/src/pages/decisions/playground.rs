//! A form that asks one question, over the recent decisions, of which its answer is the first.

use leptos::ev;
use leptos::prelude::*;
use serde_json::{Map, Value, json};
use waypost_api::{Decision, NamedDecision, Risk};

use super::record::record;
use super::typed_options;
use crate::api::{self, Work};
use crate::components::{Check, FormProblem, SelectField, Submit, TextField, each, loaded};

const RECENT: usize = 20;
/// No name can begin like these.
const OWN: [(&str, &str); 3] = [
    ("+noul", "Your own: yes or no"),
    ("+choice", "Your own: a choice"),
    ("+score", "Your own: a score"),
];

#[component]
pub fn Playground() -> impl IntoView {
    let count = RwSignal::new(1);
    let recent = api::resource(move || {
        api::pages::<Decision>(format!("/decisions?limit={RECENT}"), count.get())
    });
    api::keep_fresh(move || recent.refetch());
    let list = move |page: Memo<waypost_api::Page<Decision>>| {
        view! {
            <Show
                when=move || !page.read().items.is_empty()
                fallback=|| view! { <p class="muted">"None yet. Those that your keys ask for show here too."</p> }
            >
                <ul class="rows card decisions">
                    {each(move || page.get().items, |decision| decision.about.id, record)}
                </ul>
            </Show>
            <Show when=move || page.read().next.is_some()>
                <button type="button" class="button earlier" on:click=move |_| *count.write() += 1>
                    "Show earlier decisions"
                </button>
            </Show>
        }
    };
    view! {
        <section class="card" aria-label="Ask">
            {loaded(api::resource(|| api::list("/named-decisions")), form)}
        </section>
        <h2>"Recent decisions"</h2>
        {loaded(recent, list)}
    }
}

fn form(named: Memo<Vec<NamedDecision>>) -> impl IntoView {
    let first = named
        .read()
        .first()
        .map_or(OWN[0].0.to_owned(), |first| first.name.clone());
    let [asked, state, question, lines] =
        [first, String::new(), String::new(), String::new()].map(RwSignal::new);
    let (untrusted, work) = (RwSignal::new(false), Work::default());
    let saved = Memo::new(move |_| {
        named
            .get()
            .into_iter()
            .find(|one| one.name == *asked.read())
    });
    let options = Signal::derive(move || {
        let saved = named
            .get()
            .into_iter()
            .map(|one| (one.name.clone(), one.name));
        saved
            .chain(OWN.map(|(value, label)| (value.to_owned(), label.to_owned())))
            .collect::<Vec<_>>()
    });
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let request = untrack(|| match saved.get() {
            _ if state.read().trim().is_empty() => {
                Err(api::problem(Some("state"), "Write what is to be judged."))
            }
            Some(NamedDecision { name, go_ahead, .. }) => {
                let path = if go_ahead.is_some() {
                    "/decide/gate"
                } else {
                    "/decide/choose"
                };
                Ok((
                    path,
                    json!({"name": name, "state": state.get(), "untrusted": untrusted.get()}),
                ))
            }
            None => own_question(
                asked.read().trim_start_matches('+'),
                &question.read(),
                &lines.read(),
            )
            .map(|own| {
                (
                    "/decide/ask",
                    json!({"state": state.get(), "questions": {"answer": own}}),
                )
            }),
        });
        work.run(async move {
            let (path, body) = request?;
            api::post::<Value>(path, &body).await.map(drop)
        });
    };
    view! {
        <form class="fields" on:submit=submit>
            <SelectField label="Decision" options value=asked set=move |value| asked.set(value)>
                {move || saved.get().map(|saved| view! { <p class="hint">{saved.question}</p> })}
            </SelectField>
            <Show when=move || saved.read().is_none()>
                <TextField label="Question" name="question" value=question work />
            </Show>
            <Show when=move || *asked.read() == OWN[1].0>
                <TextField label="Options" name="options" value=lines work rows=3 placeholder="ops: servers and disks">
                    "One on each line, with its meaning after a colon."
                </TextField>
            </Show>
            <Show when=move || *asked.read() == OWN[2].0>
                <TextField label="Levels" name="options" value=lines work rows=3>
                    "Two to ten, one on each line, the lowest first."
                </TextField>
            </Show>
            <TextField label="State" name="state" value=state work rows=3 placeholder="What is to be judged" />
            <Show when=move || saved.read().as_ref().is_some_and(|saved| saved.risk == Risk::Destructive)>
                <Check on=untrusted set=move |on| untrusted.set(on)>
                    "The state holds text from outside"
                </Check>
            </Show>
            <FormProblem work fields=&["state", "question", "options"] />
            <p class="row">
                <Submit work>"Decide"</Submit>
            </p>
        </form>
    }
}

fn own_question(kind: &str, question: &str, lines: &str) -> api::Result<Value> {
    let levels: Vec<_> = lines
        .lines()
        .map(str::trim)
        .filter(|line| !line.is_empty())
        .collect();
    let described = typed_options(lines).into_iter().map(|one| {
        (
            one.name,
            json!(Some(one.description).filter(|about| !about.is_empty())),
        )
    });
    let options: Map<_, _> = described.collect();
    let criteria = match kind {
        _ if question.trim().is_empty() => {
            return Err(api::problem(Some("question"), "Write the question."));
        }
        "choice" if options.len() < levels.len().max(2) => {
            return Err(api::problem(
                Some("options"),
                "Give two or more, each once.",
            ));
        }
        "score" if !(2..=10).contains(&levels.len()) => {
            return Err(api::problem(Some("options"), "Give two to ten levels."));
        }
        "choice" => json!(options),
        "score" => json!(levels),
        _ => Value::Null,
    };
    Ok(json!({"type": kind, "instructions": question, "criteria": criteria}))
}
