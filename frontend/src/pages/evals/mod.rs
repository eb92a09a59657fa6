//! The Evals page: running a suite, its results, and the sets of cases.

mod cases;
mod figures;
mod list;
mod result;
mod save;
mod start;

use leptos::prelude::*;
use waypost_api::{Eval, Suite, SuiteInfo};

pub use self::save::SaveAsCase;
use super::{Tab, path_parameter, tabs};
use crate::api;
use crate::components::{Page, SelectField, loaded};

type Suites = Memo<Vec<SuiteInfo>>;

#[component]
pub fn EvalsPage() -> impl IntoView {
    let all: Vec<Tab> = vec![
        ("results", "Results", || with_suites(results)),
        ("cases", "Cases", || {
            with_suites(|suites| cases::cases(suites).into_any())
        }),
    ];
    view! {
        <Page title="Evals" about="Measure your own models, through the code that serves real messages.">
            {tabs("Evals", all)}
        </Page>
    }
}

fn with_suites(content: fn(Suites) -> AnyView) -> AnyView {
    loaded(api::resource(|| api::list("/eval-suites")), content).into_any()
}

fn results(suites: Suites) -> AnyView {
    let id = path_parameter("name");
    let shown = move || match id.get() {
        Some(id) => untrack(|| result::result(id, suites)).into_any(),
        None => untrack(|| (start::start(suites), list::list(suites))).into_any(),
    };
    shown.into_any()
}

/// The server lists every suite.
fn info(suites: Suites, suite: Suite) -> SuiteInfo {
    suites
        .read()
        .iter()
        .find(|known| known.suite == suite)
        .cloned()
        .unwrap_or_default()
}

fn title(eval: &Eval) -> String {
    format!(
        "{} · {}{}",
        eval.suite,
        eval.set,
        if eval.held_out { ", held out" } else { "" }
    )
}

/// With its label above it.
fn labelled_select(
    label: &'static str,
    options: impl Fn() -> Vec<(String, String)> + Send + Sync + 'static,
    value: impl Fn() -> String + Send + Sync + 'static,
    set: impl Fn(String) + Send + 'static,
) -> impl IntoView {
    view! { <SelectField label options=Memo::new(move |_| options()) value=Signal::derive(value) set /> }
}

fn suite_select(
    among: &'static [Suite],
    value: impl Fn() -> Suite + Send + Sync + 'static,
    set: impl Fn(Suite) + Send + 'static,
) -> impl IntoView {
    let options = move || {
        among
            .iter()
            .map(|suite| (suite.to_string(), suite.to_string()))
            .collect()
    };
    labelled_select(
        "Suite",
        options,
        move || value().to_string(),
        move |name| set(Suite::from_word(&name).unwrap_or_default()),
    )
}
