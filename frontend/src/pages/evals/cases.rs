//! The sets of one suite: their dev cases, and importing a file.

use icondata_lu::{LuTrash2, LuUpload};
use leptos::prelude::*;
use send_wrapper::SendWrapper;
use waypost_api::{EvalCase, ImportedCases, STARTER_SET, SetPart, Suite, SuiteInfo};

use super::result::query;
use super::{Suites, info, labelled_select, suite_select};
use crate::api::{self, Work};
use crate::browser::{self, counted, encode, path_of};
use crate::components::{
    FileButton, FormProblem, Icon, IconButton, Question, Takes, TextField, each, loaded,
};

const SHOWN: usize = 200;

pub fn cases(suites: Suites) -> impl IntoView {
    let (named, typed) = (query("suite"), query("set"));
    let known =
        Memo::new(move |_| info(suites, Suite::from_word(&named.read()).unwrap_or_default()));
    let set = Memo::new(move |_| {
        let sets = known.get().sets;
        sets.iter()
            .find(|set| set.name == *typed.read())
            .or(sets.first())
            .cloned()
            .unwrap_or_default()
    });
    let endpoint = Memo::new(move |_| {
        path_of(
            &format!("eval-suites/{}", known.read().suite),
            &set.read().name,
        )
    });
    let read = api::resource(move || {
        let endpoint = endpoint.get();
        // Rows stay while another set is read, so they keep the address of their own.
        async move { Ok((api::list::<EvalCase>(&endpoint).await?, endpoint)) }
    });
    let sets = move || {
        known
            .get()
            .sets
            .into_iter()
            .map(|one| (one.name.clone(), one.name))
            .collect()
    };
    let sizes = move || {
        let set = set.get();
        let parts = [
            (set.dev, "dev case"),
            (set.held_out, "held-out case"),
            (set.fixtures, "fixture"),
        ];
        let parts: Vec<_> = parts
            .into_iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| counted(count, what))
            .collect();
        let labelled = if set.model_labelled {
            " A model wrote and labelled them."
        } else {
            ""
        };
        format!(
            "{}.{labelled}{}",
            parts.join(", "),
            if set.dev > SHOWN {
                format!(" The first {SHOWN} are shown.")
            } else {
                String::new()
            }
        )
    };
    let delete_set = move |_| {
        Question::new(
            format!("Delete the set {}?", set.read().name),
            "Its cases and fixtures go. Its results stay.",
        )
        .ask_to("Delete", &endpoint.read());
    };
    let row = move |case: Memo<(usize, EvalCase, String)>| {
        move || {
            let (at, EvalCase { id, mut fields }, endpoint) = case.get();
            let text = fields.remove("text").unwrap_or_default();
            let delete = id.map(|id| {
                let ask = move |_| Question::new("Delete this case?", "").ask_to("Delete", &format!("{endpoint}/{id}"));
                view! { <IconButton icon=LuTrash2 label=format!("Delete case {}", at + 1) press=ask /> }
            });
            let labels = fields.into_iter().map(|(name, value)| {
                view! {
                    <p class="hint" dir="auto">
                        {format!("{name}: {value}")}
                    </p>
                }
            });
            view! {
                <li>
                    <div>
                        <p dir="auto">{text}</p>
                        {labels.collect_view()}
                    </div>
                    {delete}
                </li>
            }
        }
    };
    let list = move |read: Memo<(Vec<EvalCase>, String)>| {
        let numbered = move || {
            let (all, endpoint) = read.get();
            (0..SHOWN)
                .zip(all)
                .map(|(at, case)| (at, case, endpoint.clone()))
                .collect()
        };
        view! { <ul class="rows marked">{each(numbered, |(at, ..)| *at, row)}</ul> }
    };
    view! {
        <div class="across">
            {suite_select(Suite::ALL, move || known.read().suite, |suite| show(suite, STARTER_SET))}
            {labelled_select("Set", sets, move || set.get().name, move |name| show(known.read().suite, &name))}
        </div>
        {import(known, Memo::new(move |_| set.get().name))}
        <section class="card">
            <header>
                <div>
                    <h2>{move || set.get().name}</h2>
                    <p class="muted">{sizes}</p>
                </div>
                <Show when=move || set.read().name != STARTER_SET>
                    <IconButton icon=LuTrash2 label="Delete the set" press=delete_set />
                </Show>
            </header>
            {loaded(read, list)}
        </section>
    }
}

/// A file, and where its cases go.
#[derive(Clone)]
struct Import {
    suite: Suite,
    set: String,
    part: SetPart,
    file: SendWrapper<web_sys::File>,
}

fn import(known: Memo<SuiteInfo>, set_in_view: Memo<String>) -> impl IntoView {
    // The starter set cannot be changed, so beside it the import goes to a set of one's own.
    let suggested = move || {
        if *set_in_view.read() == STARTER_SET {
            "mine".to_owned()
        } else {
            set_in_view.get()
        }
    };
    let name = RwSignal::new(untrack(suggested));
    Effect::watch(
        suggested,
        move |suggested, _, _| name.set(suggested.clone()),
        false,
    );
    let chosen = RwSignal::new(SetPart::Dev);
    let done = RwSignal::new(None);
    let work = Work::default();
    let parts = move || {
        let fixtures =
            (!known.read().fixture_columns.is_empty()).then_some((SetPart::Fixtures, "Fixtures"));
        [
            (SetPart::Dev, "Dev cases"),
            (SetPart::HeldOut, "Held-out cases"),
        ]
        .into_iter()
        .chain(fixtures)
        .collect::<Vec<_>>()
    };
    let part = move || {
        Some(chosen.get())
            .filter(|part| parts().iter().any(|(offered, _)| offered == part))
            .unwrap_or_default()
    };
    let columns = move || {
        let all = if part() == SetPart::Fixtures {
            known.get().fixture_columns
        } else {
            known.get().columns
        };
        let all: Vec<_> = all
            .into_iter()
            .map(|name| name.replace('?', " (optional)"))
            .collect();
        format!(
            "JSON Lines or CSV, with the columns {}. If that part of the set has cases, you are asked before they are replaced.",
            all.join(", ")
        )
    };
    let run = move |import: Import, replace: bool| async move {
        let Import {
            suite,
            set,
            part,
            file,
        } = import;
        let path = format!(
            "/eval-suites/{suite}/{}?part={part}&replace={replace}",
            encode(&set)
        );
        let ImportedCases {
            rows,
            ignored_columns,
        } = api::import(&path, file.take()).await?;
        let ignored = (!ignored_columns.is_empty())
            .then(|| format!(" Not used: {}.", ignored_columns.join(", ")));
        if !done.is_disposed() {
            done.set(Some(format!(
                "Imported {}.{}",
                counted(rows, "row"),
                ignored.unwrap_or_default()
            )));
            show(suite, &set);
        }
        api::Result::Ok(())
    };
    let send = move |mut files: Vec<web_sys::File>| {
        let file = SendWrapper::new(files.remove(0));
        let import = Import {
            suite: known.read().suite,
            set: name.read().trim().to_owned(),
            part: part(),
            file,
        };
        done.set(None);
        work.run(async move {
            if import.set.is_empty() {
                return Err(api::problem(Some("set"), "Name the set."));
            }
            match run(import.clone(), false).await {
                Err(problem) if problem.code == api::CONFLICT => {
                    let text = format!(
                        "{} The file takes their place. To keep them, import into a new set.",
                        problem.message
                    );
                    let question =
                        Question::new(format!("Replace the cases of {}?", import.set), text);
                    question.ask("Replace", move |_| run(import.clone(), true));
                    Ok(())
                }
                outcome => outcome,
            }
        });
    };
    let options = move || {
        parts()
            .into_iter()
            .map(|(part, label)| (part.to_string(), label.to_owned()))
            .collect()
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Import your own"</h2>
                    <p class="muted">{columns}</p>
                </div>
            </header>
            <div class="across">
                <TextField label="Into the set" name="set" value=name work />
                {labelled_select(
                    "As",
                    options,
                    move || part().to_string(),
                    move |word| chosen.set(SetPart::from_word(&word).unwrap_or_default()),
                )}
            </div>
            <FormProblem work fields=&["set"] />
            <div class="row wrap">
                <FileButton label="Choose a file" takes=Takes::One chosen=send busy=work.busy>
                    <Icon icon=LuUpload />
                    "Choose a file"
                </FileButton>
                <p class="success" role="status">
                    {done}
                </p>
            </div>
        </section>
    }
}

fn show(suite: Suite, set: &str) {
    browser::go(&format!("/evals/cases?suite={suite}&set={}", encode(set)));
}
