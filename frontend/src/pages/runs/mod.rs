//! The Runs page: spend at a glance, then every run. The filters are part of the address.

mod charts;
mod detail;
mod table;

use icondata_lu::LuActivity;
use leptos::prelude::*;
use leptos_router::hooks::{use_location, use_query_map};
use serde::Deserialize;
use waypost_api::{Run, RunKind, Status};

use self::charts::Charts;
use self::detail::RunDialog;
pub use self::table::RunTable;
use super::path_parameter;
use crate::api;
use crate::browser::{self, encode, href};
use crate::components::{Empty, Page, Select, loaded};

const FILTERS: [&str; 5] = ["status", "kind", "agent", "route", "provider"];

#[component]
pub fn RunsPage() -> impl IntoView {
    let (id, search, pages) = (path_parameter("id"), use_location().search, RwSignal::new(1));
    let runs = api::resource(move || api::pages::<Run>(format!("/runs?{}", search.get()), pages.get()));
    api::keep_fresh(api::refresh);

    let table = move |runs: Memo<waypost_api::Page<Run>>| {
        let none = move || match search.read().is_empty() {
            true => view! {
                <Empty
                    icon=LuActivity
                    title="No runs yet"
                    text="Every answer, title and provider test is recorded here, with what it cost."
                >
                    <a class="button primary" href=href("/")>
                        "Start a chat"
                    </a>
                </Empty>
            }
            .into_any(),
            false => view! {
                <Empty icon=LuActivity title="No run matches" text="No run meets all of these filters.">
                    <a class="button" href=href("/runs")>
                        "Clear the filters"
                    </a>
                </Empty>
            }
            .into_any(),
        };
        view! {
            <Show when=move || !runs.read().items.is_empty() fallback=move || none>
                <RunTable runs=Signal::derive(move || runs.get().items) query=search />
            </Show>
            <Show when=move || runs.read().next.is_some()>
                <button type="button" class="button earlier" on:click=move |_| *pages.write() += 1>
                    "Show more"
                </button>
            </Show>
        }
    };
    view! {
        <Page title="Runs" about="Everything that was asked of a model, and what it cost.">
            <Charts />
            <Filters />
            {loaded(runs, table)}
            {move || {
                id.get()
                    .map(|id| {
                        view! {
                            <RunDialog
                                id
                                close=move || browser::leave_for(&with_query("/runs", &search.read_untracked()))
                            />
                        }
                    })
            }}
        </Page>
    }
}

fn with_query(path: &str, query: &str) -> String {
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

#[component]
fn Filters() -> impl IntoView {
    #[derive(Clone, Deserialize)]
    struct Named {
        name: String,
    }
    let query = use_query_map();
    let select = move |filter: &'static str| {
        let names = api::resource(move || async move {
            Ok(match filter {
                "status" => Status::ALL.iter().map(Status::to_string).collect(),
                "kind" => RunKind::ALL.iter().map(RunKind::to_string).collect(),
                _ => api::list::<Named>(&format!("/{filter}s")).await?.into_iter().map(|named| named.name).collect(),
            })
        });
        let value = Memo::new(move |_| query.read().get(filter).unwrap_or_default());
        let options = Memo::new(move |_| {
            let mut names: Vec<String> = names.get().and_then(Result::ok).unwrap_or_default();
            // Runs outlive what they name.
            names.extend(Some(value.get()).filter(|value| !value.is_empty() && !names.contains(value)));
            let any = (String::new(), format!("Any {filter}"));
            [any].into_iter().chain(names.into_iter().map(|name| (name.clone(), name))).collect::<Vec<_>>()
        });
        let set = move |chosen: String| {
            let pair = |name: &&str| {
                let value = if *name == filter { Some(chosen.clone()) } else { query.read_untracked().get(name) };
                value.filter(|value| !value.is_empty()).map(|value| format!("{name}={}", encode(&value)))
            };
            browser::go(&with_query("/runs", &FILTERS.iter().filter_map(pair).collect::<Vec<_>>().join("&")));
        };
        view! { <Select label=format!("Filter by {filter}") options value set /> }
    };
    view! { <div class="filters">{FILTERS.map(select).into_iter().collect_view()}</div> }
}
