//! Every result, newest first, with its suite's first metric.

use icondata_lu::LuFlaskConical;
use leptos::prelude::*;
use waypost_api::{Eval, MetricInfo, Page, Status, total_text};

use super::figures::{figure, progress};
use super::suites::{Suites, suite_info, title};
use crate::api;
use crate::browser::{self, href};
use crate::components::{Empty, ShowMore, StatusBadge, each, loaded};

pub fn list(suites: Suites) -> impl IntoView {
    let pages = RwSignal::new(1);
    let evals = api::resource(move || api::evals::list(pages.get()));
    let table = move |page: Memo<Page<Eval>>| {
        api::poll_every(1, move || {
            if page
                .read_untracked()
                .items
                .iter()
                .any(|eval| eval.status == Status::Running)
            {
                evals.refetch();
            }
        });
        let none = || {
            view! {
                <Empty
                    icon=LuFlaskConical
                    title="No results yet"
                    text="Run a suite before you change a model or a prompt, and again after it."
                />
            }
        };
        view! {
            <Show when=move || !page.read().items.is_empty() fallback=none>
                <table class="card figures evals">
                    <thead>
                        <tr>
                            <th>"Suite"</th>
                            <th class="roomy">"Models"</th>
                            <th>"Result"</th>
                            <th class="right roomy">"Cost"</th>
                        </tr>
                    </thead>
                    <tbody>
                        {each(
                            move || page.get().items,
                            |eval| eval.id,
                            move |eval| move || row(eval.get(), suites),
                        )}
                    </tbody>
                </table>
            </Show>
            <ShowMore has_more=move || page.read().next.is_some() pages />
        }
    };
    loaded(evals, table)
}

fn row(eval: Eval, suites: Suites) -> impl IntoView {
    let headline = suite_info(suites, eval.suite).metrics.into_iter().next();
    let outcome = match eval.status {
        Status::Running => progress(&eval).into_any(),
        _ => ended(&eval, headline).into_any(),
    };
    view! {
        <tr>
            <td>
                <a href=href(&format!("/evals/results/{}", eval.id))>{title(&eval)}</a>
                <p class="hint">{browser::day_and_time(eval.started_at)}</p>
            </td>
            <td class="roomy">{eval.models.join(", ")}</td>
            <td>{outcome}</td>
            <td class="right roomy">{total_text(Some(eval.spend_usd), eval.unpriced_steps)}</td>
        </tr>
    }
}

/// Shows how an eval ended, and the figure of its `headline` metric.
fn ended(eval: &Eval, headline: Option<MetricInfo>) -> impl IntoView + use<> {
    let status = eval.status;
    let badge = (status != Status::Done).then(|| view! { <StatusBadge status /> " " });
    let errors = (eval.errors > 0).then(|| {
        let text = browser::counted(eval.errors, "error");
        view! { <span class="badge warn">{text}</span> " " }
    });
    let headline = headline.map(|metric| {
        view! {
            <span class="muted">{metric.name.clone()} " "</span>
            {figure(eval, &metric)}
        }
    });
    view! { {badge} {errors} {headline} }
}
