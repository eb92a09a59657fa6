//! A run as a person reads it: one line, which opens into its steps.

use icondata_lu::{LuChevronRight, LuShuffle};
use leptos::prelude::*;
use waypost_api::{Finish, Purpose, Reason, Run, Status, Step, duration_text, total_text};

use super::{Icon, Readings};
use crate::browser::href;

/// Children are further things to do with it.
#[component]
pub fn Receipt(run: Run, #[prop(optional)] children: Option<Children>) -> impl IntoView {
    let mark = run.failed_over().then(|| {
        view! {
            <span class="badge warn">
                <Icon icon=LuShuffle />
                "failed over"
            </span>
        }
    });
    view! {
        <details class="receipt">
            <summary>
                <span>{run.receipt().join(" · ")}</span>
                {mark}
                <Icon icon=LuChevronRight />
            </summary>
            <div class="card">
                <Timeline run=run.clone() />
                <div class="row wrap onward">
                    <a href=href(&format!("/runs/{}", run.id))>"Open the run"</a>
                    {children.map(|children| children())}
                </div>
            </div>
        </details>
    }
}

#[component]
pub fn Timeline(run: Run) -> impl IntoView {
    let choices = [
        run.dispatch
            .clone()
            .map(|dispatch| (format!("Why {}", dispatch.agent), dispatch.reason)),
        run.tier
            .zip(run.tier_reason.clone())
            .map(|(tier, reason)| (format!("Why {tier}"), reason)),
        run.language
            .as_deref()
            .map(|code| ("Reply language".to_owned(), code.to_uppercase())),
    ];
    let choice = |(name, text): (String, String)| {
        view! {
            <dt>{name}</dt>
            <dd>{text}</dd>
        }
    };
    let choices: Vec<_> = choices.into_iter().flatten().map(choice).collect();
    let steps = match run.steps.is_empty() {
        true => view! { <p class="muted">"No provider was asked."</p> }.into_any(),
        false => {
            view! { <ol class="timeline">{run.steps.iter().cloned().map(step_view).collect_view()}</ol> }.into_any()
        }
    };
    view! {
        {(!choices.is_empty()).then(|| view! { <dl class="choices-made">{choices}</dl> })}
        <Readings run />
        {steps}
    }
}

fn step_view(step: Step) -> impl IntoView {
    let route = step.route.unwrap_or_default();
    let aside = (step.purpose.is_aside() || step.purpose == Purpose::Repair)
        .then(|| view! { <span class="badge">{step.purpose.as_str()}</span> });
    let why = match step.reason {
        Reason::WrittenOrder => format!("First in the written order of the route “{route}”."),
        Reason::Score => format!("The best score on the route “{route}”."),
        Reason::Sticky => {
            "It gave this chat's last answer, so its prompt cache may still be warm.".to_owned()
        }
        Reason::Trial => {
            format!("Due a fresh measurement: if it does well, it leads the route “{route}”.")
        }
        Reason::Retry => "Every entry had failed, so this one was tried once more.".to_owned(),
        Reason::Failover => format!(
            "Next on the route “{route}”, after step {} failed.",
            step.number - 1
        ),
        Reason::WithoutTemperature => {
            "It takes no temperature, so it was asked again without one.".to_owned()
        }
        Reason::Named => "Asked by name, to test the provider.".to_owned(),
    };
    let tokens = |count: Option<i64>| count.map(|count| count.to_string());
    let cached = |count: Option<i64>| tokens(count.filter(|count| *count > 0));
    let facts = [
        ("Input", tokens(step.input_tokens)),
        ("Cache read", cached(step.cache_read_tokens)),
        ("Cache write", cached(step.cache_write_tokens)),
        ("Output", tokens(step.output_tokens)),
        ("First content", step.first_content_ms.map(duration_text)),
        ("Time", step.latency_ms.map(duration_text)),
        ("Score", step.score.map(|score| format!("{score:.2}"))),
        (
            if step.cost_reported {
                "Cost, as billed"
            } else {
                "Cost"
            },
            (step.status != Status::Running).then(|| {
                if step.subscription {
                    "Covered by the subscription".to_owned()
                } else {
                    total_text(step.cost_usd, 0)
                }
            }),
        ),
    ];
    let fact = |(name, value): (&'static str, Option<String>)| {
        Some(view! {
            <div>
                <dt>{name}</dt>
                <dd>{value?}</dd>
            </div>
        })
    };
    let cut = match step.finish {
        Some(Finish::Length) => Some("The model reached its output limit."),
        Some(Finish::Filtered) => Some("The provider's content filter ended the reply."),
        _ => None,
    };
    view! {
        <li>
            <span class="number">{step.number}</span>
            <div>
                <p class="row">
                    <span>
                        <strong>{step.model}</strong>
                        " via "
                        {step.provider}
                    </span>
                    {aside}
                    <StatusBadge status=step.status />
                </p>
                <p class="muted">{why}" "{step.note}" "{cut}</p>
                {step.error.map(|error| view! { <p class="problem">{error}</p> })}
                <dl class="facts">{facts.map(fact).into_iter().collect_view()}</dl>
            </div>
        </li>
    }
}

#[component]
pub fn StatusBadge(status: Status) -> impl IntoView {
    let class = match status {
        Status::Done => "badge good",
        Status::Failed => "badge bad",
        Status::Interrupted => "badge warn",
        Status::Running | Status::Stopped => "badge",
    };
    view! { <span class=class>{status.as_str()}</span> }
}
