//! The Spend page: one month, day by day. The month and the grouping are part of the address.

mod chart;

use chrono::{Months, NaiveDate};
use icondata_lu::{LuChevronLeft, LuChevronRight, LuDownload, LuWallet};
use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use waypost_api::{Run, Spend, SpendBy, SpendMonth, TriageSaving, Usd, total_text};

use self::chart::{Bars, Legend};
use super::runs::RunTable;
use crate::api;
use crate::browser::{self, href};
use crate::components::{Empty, Icon, IconButton, Meter, Page, Segments, loaded};

#[derive(Clone, PartialEq)]
struct Report {
    month: SpendMonth,
    by: SpendBy,
    most_expensive: Vec<Run>,
    now: Spend,
}

#[component]
pub fn SpendPage() -> impl IntoView {
    let query = use_query_map();
    let month = move || query.read().get("month");
    let report = api::resource(move || {
        let by = query
            .read()
            .get("by")
            .and_then(|word| SpendBy::from_word(&word));
        read_report(month(), by.unwrap_or_default())
    });
    let export_url = move || api::spend::export_url(month().as_deref());
    let export = move || {
        view! {
            <a class="button" href=export_url download="">
                <Icon icon=LuDownload />
                "Export as CSV"
            </a>
        }
    };
    view! {
        <Page title="Spend" about="What the models cost, by the UTC day." action=export>
            {loaded(report, content)}
        </Page>
    }
}

async fn read_report(month: Option<String>, by: SpendBy) -> api::Result<Report> {
    Ok(Report {
        month: api::spend::month(month.as_deref(), by).await?,
        by,
        most_expensive: api::spend::most_expensive_runs(month.as_deref()).await?,
        now: api::spend::current().await?,
    })
}

fn content(report: Memo<Report>) -> impl IntoView {
    let month = Memo::new(move |_| report.get().month);
    let by = Memo::new(move |_| report.read().by);
    let show = |first_day: NaiveDate, by: SpendBy| {
        browser::navigate(&format!(
            "/spend?month={}&by={by}",
            &first_day.to_string()[..7]
        ))
    };
    let first_day = move || month.read_untracked().first_day;
    let is_current = Signal::derive(move || month.read().projected_usd.is_some());
    let mut groupings = vec![
        (SpendBy::Model, "By model"),
        (SpendBy::Agent, "By agent"),
        (SpendBy::Route, "By route"),
    ];
    groupings.extend(browser::is_admin().then_some((SpendBy::Member, "By member")));
    groupings.push((SpendBy::Key, "By key"));
    let none = || {
        view! {
            <Empty
                icon=LuWallet
                title="Nothing was spent"
                text="Each request to a model is counted here, with what it cost."
            >
                <a class="button" href=href("/")>
                    "Start a chat"
                </a>
            </Empty>
        }
    };
    view! {
        <div class="toolbar">
            <div class="row">
                <IconButton
                    icon=LuChevronLeft
                    label="Earlier month"
                    press=move |_| show(first_day() - Months::new(1), by.get_untracked())
                />
                <h2>{move || browser::month(month.read().first_day)}</h2>
                <IconButton
                    icon=LuChevronRight
                    label="Later month"
                    disabled=is_current
                    press=move |_| show(first_day() + Months::new(1), by.get_untracked())
                />
            </div>
            <Segments
                label="Grouping"
                options=groupings
                value=by
                set=move |by| show(first_day(), by)
            />
        </div>
        {move || report.with(tiles)}
        <Show when=move || !month.read().groups.is_empty() fallback=none>
            <section class="card" aria-label="By the day">
                {move || {
                    view! {
                        <Bars month=month.get() by=by.get() />
                        <Legend month=month.get() by=by.get() />
                    }
                }}
            </section>
        </Show>
        <Show when=move || !report.read().most_expensive.is_empty()>
            <h2>"Your most expensive runs"</h2>
            <RunTable
                runs=Signal::derive(move || report.get().most_expensive)
                query=String::new()
            />
        </Show>
    }
}

fn tiles(Report { month, now, .. }: &Report) -> impl IntoView + use<> {
    let tile = |name: &'static str, figure: String, under: AnyView| {
        view! {
            <div class="card">
                <p class="muted">{name}</p>
                <p class="figure">{figure}</p>
                {under}
            </div>
        }
    };
    let hint = |text: String| view! { <p class="hint">{text}</p> }.into_any();
    let limit = now
        .month
        .limit_usd
        .filter(|_| month.projected_usd.is_some());
    let limit_name = if browser::is_admin() { "budget" } else { "cap" };
    let against = match limit {
        Some(limit) => view! {
            <Meter window=now.month.clone() />
            {hint(format!("of a {limit_name} of {limit}"))}
        }
        .into_any(),
        None if !browser::is_admin() => hint("by you and your keys".to_owned()),
        None => view! {
            <p class="hint">
                <a href=href("/settings")>"Set a monthly budget"</a>
            </p>
        }
        .into_any(),
    };
    let projection = month.projected_usd.map(|projected| {
        let over = limit
            .filter(|limit| projected > *limit)
            .map(|_| format!(", which is over the {limit_name}"));
        let figure = total_text(Some(projected), month.unpriced_steps);
        tile(
            "Projected for the month",
            figure,
            hint(format!("at the recent pace{}", over.unwrap_or_default())),
        )
    });
    let triage = month.triage.as_ref().map(|saving| {
        let TriageSaving {
            messages,
            simple,
            unpriced_steps,
            classifier_usd,
            saved_usd,
        } = saving;
        let figure = if *unpriced_steps > 0 && *saved_usd == Usd::ZERO {
            "unpriced".to_owned()
        } else {
            saved_usd.to_string()
        };
        let mut text = format!(
            "{simple} of {messages} went to a cheaper route as simple messages. This is compared \
             with the main route, after {classifier_usd} for sorting them."
        );
        if *unpriced_steps > 0 {
            text += &format!(" This leaves out {unpriced_steps} with no price.");
        }
        tile("Saved by triage (an estimate)", figure, hint(text))
    });
    let spent = total_text(Some(month.spend_usd), month.unpriced_steps);
    let caching_hint = hint("after the cost of writing to the cache".to_owned());
    view! {
        <div class="charts">
            {tile("Spent", spent, against)}
            {projection}
            {tile("Saved by caching", month.cache_saved_usd.to_string(), caching_hint)}
            {triage}
        </div>
    }
}
