//! The Evals page: running a suite, its results, and the sets of cases.

mod cases;
mod figures;
mod import;
mod list;
mod result;
mod save;
mod start;
mod suites;

use leptos::prelude::*;

pub use self::save::SaveAsCase;
use self::suites::Suites;
use crate::api;
use crate::components::{Page, Tab, loaded, path_parameter, tabs};

#[component]
pub fn EvalsPage() -> impl IntoView {
    let all = vec![
        Tab::new("results", "Results", || with_suites(results)),
        Tab::new("cases", "Cases", || {
            with_suites(|suites| cases::cases(suites).into_any())
        }),
    ];
    view! {
        <Page
            title="Evals"
            about="Measure your own models, through the code that serves real messages."
        >
            {tabs("Evals", all)}
        </Page>
    }
}

fn with_suites(content: fn(Suites) -> AnyView) -> AnyView {
    loaded(api::resource(api::evals::list_suites), content).into_any()
}

fn results(suites: Suites) -> AnyView {
    let id = path_parameter("name");
    let shown = move || match id.get() {
        Some(id) => untrack(|| result::result(id, suites)).into_any(),
        None => untrack(|| (start::start(suites), list::list(suites))).into_any(),
    };
    shown.into_any()
}
