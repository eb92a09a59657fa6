//! A result's figures, alone or beside another's.

use leptos::prelude::*;
use waypost_api::{Eval, MetricInfo, Status, total_text};

use crate::browser;

pub fn progress(eval: &Eval) -> impl IntoView + use<> {
    view! {
        <div class="progress">
            <progress aria-label="Cases run" max=eval.cases value=eval.n></progress>
            <span class="hint">{format!("{} of {}", eval.n, eval.cases)}</span>
        </div>
    }
}

pub fn figure(eval: &Eval, metric: &MetricInfo) -> impl IntoView + use<> {
    let (value, detail) = match eval.metrics.get(&metric.name) {
        Some(figure) => (
            metric.unit.text(figure.value),
            format!("{} · n = {}", figure.interval_text(metric.unit), figure.n),
        ),
        None => ("–".to_owned(), "No case counted".to_owned()),
    };
    view! {
        <strong>{value}</strong>
        <p class="hint">{detail}</p>
    }
}

/// The first is judged against the second, if there is one.
pub fn table(evals: Vec<Eval>, mut metrics: Vec<MetricInfo>) -> impl IntoView {
    metrics.retain(|metric| {
        evals
            .iter()
            .any(|eval| eval.metrics.contains_key(&metric.name))
    });
    let measured = |metric: MetricInfo| {
        let cell = |(at, eval)| view! { <td>{(at == 0).then(|| verdict(&evals, &metric))} {figure(eval, &metric)}</td> };
        view! {
            <tr>
                <td>
                    <span class="mono">{metric.name.clone()}</span>
                    <p class="hint">{metric.about.clone()}</p>
                </td>
                {evals.iter().enumerate().map(cell).collect_view()}
            </tr>
        }
    };
    let fact = |(name, of): (&'static str, fn(&Eval) -> String)| {
        let texts: Vec<_> = evals.iter().map(of).collect();
        let differs =
            ["Cases", "Prompts"].contains(&name) && texts.iter().any(|text| *text != texts[0]);
        let mark = differs.then(|| {
            view! {
                " "
                <span class="badge warn">"differ"</span>
            }
        });
        texts.iter().any(|text| !text.is_empty()).then(|| {
            view! {
                <tr>
                    <td class="muted">{name} {mark}</td>
                    {texts.into_iter().map(|text| view! { <td>{text}</td> }).collect_view()}
                </tr>
            }
        })
    };
    let heading = |(eval, which): (&Eval, &str)| view! { <th>{format!("{which} · {}", browser::day_and_time(eval.started_at))}</th> };
    let apart = evals
        .iter()
        .any(|eval| eval.cases_hash != evals[0].cases_hash)
        .then(|| view! { <p class="notice warn">"These two ran on different cases, so neither is called better."</p> });
    view! {
        {apart}
        <table class="card figures evals even">
            <thead>
                <tr>
                    <th>"With 95% intervals"</th>
                    {evals.iter().zip(["This result", "The other"]).map(heading).collect_view()}
                </tr>
            </thead>
            <tbody>
                {metrics.into_iter().map(measured).collect_view()} {FACTS.into_iter().map(fact).collect_view()}
            </tbody>
        </table>
    }
}

type Fact = (&'static str, fn(&Eval) -> String);

const FACTS: [Fact; 7] = [
    ("Models", |eval| eval.models.join(", ")),
    ("Agent", |eval| eval.agent.clone().unwrap_or_default()),
    ("Route", |eval| eval.route.clone().unwrap_or_default()),
    ("Prompts", |eval| eval.prompts_hash.clone()),
    ("Cases", |eval| {
        let part = if eval.held_out { "held out" } else { "dev" };
        let labelled = if eval.model_labelled {
            ", model-labelled"
        } else {
            ""
        };
        format!("{} ({part}{labelled}) · {}", eval.set, eval.cases_hash)
    }),
    ("Run", |eval| match eval.status {
        Status::Done => format!("All {}", eval.cases),
        status => format!("{} of {}, {status}", eval.n, eval.cases),
    }),
    ("Spend", |eval| {
        total_text(Some(eval.spend_usd), eval.unpriced_steps)
    }),
];

/// Only on the same cases, and where the intervals do not meet.
fn verdict(evals: &[Eval], metric: &MetricInfo) -> Option<impl IntoView + use<>> {
    evals
        .get(1)
        .filter(|other| (&other.cases_hash, other.n) == (&evals[0].cases_hash, evals[0].n))?;
    let [this, other] = [evals.first()?, evals.get(1)?].map(|eval| eval.metrics.get(&metric.name));
    let this = this?;
    let other = other?;
    let is_higher =
        (this.low > other.high || this.high < other.low).then_some(this.value > other.value)?;
    let (class, text) = if is_higher == metric.higher_is_better? {
        ("badge good", "better")
    } else {
        ("badge bad", "worse")
    };
    Some(view! {
        <span class=class>{text}</span>
        " "
    })
}
