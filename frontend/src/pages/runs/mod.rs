//! The Runs page: spend at a glance, then every run. The filters are part of the address.

mod charts;
mod detail;
mod table;

use icondata_lu::LuActivity;
use leptos::prelude::*;
use leptos_router::hooks::{use_location, use_query_map};
use waypost_api::{Choices, Key, Me, Provider, Run, RunKind, Status};

use self::charts::Charts;
pub use self::detail::RunDialog;
pub use self::table::RunTable;
use super::path_parameter;
use crate::api;
use crate::browser::{self, encode, href};
use crate::components::{Empty, Page, Select, loaded};

const FILTERS: [&str; 6] = ["status", "kind", "agent", "route", "provider", "key_id"];

#[component]
pub fn RunsPage() -> impl IntoView {
    let (id, search, pages) = (
        path_parameter("id"),
        use_location().search,
        RwSignal::new(1),
    );
    let runs =
        api::resource(move || api::pages::<Run>(format!("/runs?{}", search.get()), pages.get()));
    api::keep_fresh(api::refresh);

    let table = move |runs: Memo<waypost_api::Page<Run>>| {
        let none = move || {
            match search.read().is_empty() {
            true => view! {
                <Empty
                    icon=LuActivity
                    title="No runs yet"
                    text="Every answer, call, title and provider test is recorded here, with what it cost."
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
        }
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
        <Page title="Runs" about="Everything that you and your keys asked of a model, and what it cost.">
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

pub fn with_query(path: &str, query: &str) -> String {
    if query.is_empty() {
        path.to_owned()
    } else {
        format!("{path}?{query}")
    }
}

#[component]
fn Filters() -> impl IntoView {
    let query = use_query_map();
    let select = move |filter: &'static str| {
        let (known, what) = (
            api::resource(move || options(filter)),
            filter.trim_end_matches("_id"),
        );
        let value = Memo::new(move |_| query.read().get(filter).unwrap_or_default());
        let options = Memo::new(move |_| {
            let mut options = vec![(String::new(), format!("Any {what}"))];
            options.extend(known.get().and_then(Result::ok).unwrap_or_default());
            // Runs outlive what they name.
            if options.iter().all(|(known, _)| *known != *value.read()) {
                options.push((value.get(), value.get()));
            }
            options
        });
        let set = move |chosen: String| {
            let pair = |name: &&str| {
                let value = if *name == filter {
                    Some(chosen.clone())
                } else {
                    query.read_untracked().get(name)
                };
                value
                    .filter(|value| !value.is_empty())
                    .map(|value| format!("{name}={}", encode(&value)))
            };
            browser::go(&with_query(
                "/runs",
                &FILTERS
                    .iter()
                    .filter_map(pair)
                    .collect::<Vec<_>>()
                    .join("&"),
            ));
        };
        view! { <Select label=format!("Filter by {what}") options value set /> }
    };
    let shown = FILTERS
        .into_iter()
        .filter(|filter| *filter != "provider" || browser::is_admin());
    view! { <div class="filters">{shown.map(select).collect_view()}</div> }
}

/// Values with their labels.
async fn options(filter: &str) -> api::Result<Vec<(String, String)>> {
    let names: Vec<String> = match filter {
        "status" => Status::ALL.iter().map(Status::to_string).collect(),
        "kind" => RunKind::ALL
            .iter()
            .filter(|kind| **kind != RunKind::HeldOut)
            .map(RunKind::to_string)
            .collect(),
        "agent" => api::get::<Choices>("/choices")
            .await?
            .agents
            .into_iter()
            .map(|agent| agent.name)
            .collect(),
        "route" => api::get::<Choices>("/choices")
            .await?
            .routes
            .into_iter()
            .map(|route| route.name)
            .collect(),
        "provider" => api::list::<Provider>("/providers")
            .await?
            .into_iter()
            .map(|provider| provider.name)
            .collect(),
        _ => {
            let (me, keys) = (
                api::get::<Me>("/me").await?,
                api::list::<Key>("/keys").await?,
            );
            let own = keys.into_iter().filter(|key| key.owner_id == me.id);
            return Ok(own
                .map(|key| (key.id.to_string(), key.settings.name))
                .collect());
        }
    };
    Ok(names.into_iter().map(|name| (name.clone(), name)).collect())
}
