//! The form that runs a suite.

use leptos::prelude::*;
use waypost_api::{Choices, Eval, ModelKind, NewEval, STARTER_SET, Suite, Usd};

use super::{Suites, info, labelled_select, suite_select};
use crate::api::{self, Work};
use crate::browser::{self, counted};
use crate::components::{Check, FormProblem, Submit, TextField};

pub fn start(suites: Suites) -> impl IntoView {
    let (suite, held_out, work) = (
        RwSignal::new(Suite::default()),
        RwSignal::new(false),
        Work::default(),
    );
    let [set, agent, route, limit] =
        [STARTER_SET, "", "", ""].map(|text| RwSignal::new(text.to_owned()));
    let known = Memo::new(move |_| info(suites, suite.get()));
    let chosen = Memo::new(move |_| {
        known
            .get()
            .sets
            .into_iter()
            .find(|one| one.name == *set.read())
            .unwrap_or_default()
    });
    let choices = api::resource(|| api::get::<Choices>("/choices"));
    let with_usual = |usual: &str, names: Vec<String>| {
        [(String::new(), usual.to_owned())]
            .into_iter()
            .chain(names.into_iter().map(|name| (name.clone(), name)))
            .collect()
    };
    let agents = move || {
        let all = choices
            .get()
            .and_then(Result::ok)
            .into_iter()
            .flat_map(|choices| choices.agents);
        with_usual("The default agent", all.map(|agent| agent.name).collect())
    };
    let routes = move || {
        let all = choices
            .get()
            .and_then(Result::ok)
            .into_iter()
            .flat_map(|choices| choices.routes);
        with_usual(
            "As for real messages",
            all.filter(|route| route.kind == ModelKind::Chat)
                .map(|route| route.name)
                .collect(),
        )
    };
    let sets = move || {
        known
            .get()
            .sets
            .into_iter()
            .map(|one| (one.name.clone(), one.name))
            .collect()
    };
    // A set with cases of only one kind leaves no choice.
    let is_held_out =
        move || chosen.read().held_out > 0 && (held_out.get() || chosen.read().dev == 0);
    let size = move || {
        let set = chosen.get();
        let (count, kind) = if is_held_out() {
            (set.held_out, "held-out case")
        } else {
            (set.dev, "case")
        };
        format!(
            "{}{}",
            counted(count, kind),
            if set.model_labelled {
                ", model-labelled"
            } else {
                ""
            }
        )
    };
    let submit = move |event: leptos::ev::SubmitEvent| {
        event.prevent_default();
        let (suite, given) = (suite.get(), |name: RwSignal<String>, counts: bool| {
            Some(name.get()).filter(|name| counts && !name.is_empty())
        });
        let (agent, route) = (
            given(agent, suite.is_answered()),
            given(route, suite.takes_route()),
        );
        let new = Usd::from_typed(&limit.read())
            .map(|limit_usd| NewEval {
                suite,
                set: Some(set.get()),
                held_out: is_held_out(),
                agent,
                route,
                limit_usd,
            })
            .map_err(|why| api::problem(Some("limit_usd"), why));
        work.run(async move {
            api::post::<Eval>("/evals", &new?)
                .await
                .map(|eval| browser::go(&format!("/evals/results/{}", eval.id)))
        });
    };
    let choose = move |chosen| {
        set.set(STARTER_SET.to_owned());
        suite.set(chosen);
        work.problem.set(None);
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Run a suite"</h2>
                    <p class="muted">{move || known.get().about}</p>
                </div>
            </header>
            <form class="launch" on:submit=submit>
                <div class="across">
                    {suite_select(Suite::ALL, move || suite.get(), choose)}
                    {labelled_select("Set", sets, move || set.get(), move |name| set.set(name))}
                    <Show when=move || {
                        suite.get().is_answered()
                    }>{labelled_select("Agent", agents, move || agent.get(), move |name| agent.set(name))}</Show>
                    <Show when=move || {
                        suite.get().takes_route()
                    }>{labelled_select("Route", routes, move || route.get(), move |name| route.set(name))}</Show>
                    <TextField label="Stop at, in dollars" name="limit_usd" value=limit work placeholder="2" />
                </div>
                <Show when=move || chosen.read().held_out.min(chosen.read().dev) != 0>
                    <Check on=held_out set=move |on| held_out.set(on)>
                        "Use the held-out cases, which keep only totals"
                    </Check>
                </Show>
                <FormProblem work fields=&["limit_usd"] />
                <div class="row wrap">
                    <Submit work>"Run"</Submit>
                    <span class="hint">{size}</span>
                </div>
            </form>
        </section>
    }
}
