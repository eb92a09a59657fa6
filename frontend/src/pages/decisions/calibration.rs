//! The Calibration tab. It shows each model's reliability diagram, and what a threshold would have
//! let through.

use std::collections::BTreeSet;

use icondata_lu::LuChartScatter;
use leptos::prelude::*;
use waypost_api::{Calibration, CalibrationBin, WhatIf};

use crate::api;
use crate::browser::href;
use crate::components::{Empty, Select, each, loaded, options_with_empty};

#[derive(Clone, PartialEq)]
struct Calibrations {
    /// Each model's calibration on decisions of every name.
    overall: Vec<Calibration>,
    /// Each model's calibration on only the decisions of the chosen name.
    filtered: Vec<Calibration>,
}

#[component]
pub fn CalibrationCards() -> impl IntoView {
    let name = RwSignal::new(String::new());
    let read = api::resource(move || {
        let name = name.get();
        async move {
            Ok(Calibrations {
                overall: api::decisions::calibration("").await?,
                filtered: api::decisions::calibration(&name).await?,
            })
        }
    });
    let empty = || {
        let text = "Record how decisions turned out, and this shows whether a model's 0.9 comes \
            true nine times in ten.";
        view! {
            <Empty icon=LuChartScatter title="No outcomes yet" text>
                <a class="button" href=href("/decisions")>
                    "See the recent decisions"
                </a>
            </Empty>
        }
    };
    let content = move |read: Memo<Calibrations>| {
        let options = Signal::derive(move || {
            let models = read.get().overall.into_iter();
            let names: BTreeSet<_> = models.flat_map(|model| model.names).collect();
            options_with_empty("All decisions", names)
        });
        view! {
            <Show when=move || !read.read().overall.is_empty() fallback=empty>
                <div class="toolbar">
                    <Select
                        label="Kind of decision"
                        options
                        value=name
                        set=move |chosen| name.set(chosen)
                    />
                </div>
                {each(move || read.get().filtered, |one| one.model.clone(), card)}
            </Show>
        }
    };
    loaded(read, content)
}

fn card(model: Memo<Calibration>) -> impl IntoView {
    let hundredths = RwSignal::new("85".to_owned());
    let what_if = Memo::new(move |_| {
        model.read().thresholds[hundredths.read().parse::<usize>().unwrap_or(0).min(100)].clone()
    });
    let figures = move || {
        let WhatIf {
            let_through,
            wrongly,
            held_back,
            ..
        } = what_if.get();
        let outcomes = model.read().outcomes;
        view! {
            {figure("Let through", format!("{let_through} of {outcomes}"))}
            {figure("Of those, wrongly", wrongly.to_string())}
            {figure("Right, but held back", held_back.to_string())}
        }
    };
    let summary = move || {
        let Calibration {
            outcomes, brier, ..
        } = model.get();
        format!(
            "Outcomes: {outcomes}. Brier score: {brier:.3}, where 0 is perfect and guessing gives \
             0.25."
        )
    };
    view! {
        <section class="card" aria-label=model.get().model>
            <header>
                <div>
                    <h2>{model.get().model}</h2>
                    <p class="muted">{summary}</p>
                </div>
            </header>
            <div class="reliability">
                {move || diagram(&model.read().bins, what_if.read().threshold)}
                <div class="stack">
                    <p class="muted">
                        "Dots on the diagonal came true as often as the model said. Below it, the \
                         model was too sure."
                    </p>
                    <label class="field">
                        <span class="label">
                            {move || format!("At a threshold of {:.2}", what_if.read().threshold)}
                        </span>
                        <input type="range" min="0" max="100" bind:value=hundredths />
                    </label>
                    <dl class="facts" aria-live="polite">
                        {figures}
                    </dl>
                </div>
            </div>
        </section>
    }
}

fn figure(name: &'static str, value: String) -> impl IntoView {
    view! {
        <div>
            <dt>{name}</dt>
            <dd>{value}</dd>
        </div>
    }
}

/// Draws the reliability diagram. A dot's area follows its number of outcomes.
fn diagram(bins: &[CalibrationBin], threshold: f64) -> impl IntoView + use<> {
    let most = bins.iter().map(|bin| bin.outcomes).max().unwrap_or(1) as f64;
    let dot = |bin: &CalibrationBin| {
        let CalibrationBin {
            outcomes,
            probability,
            observed,
        } = bin;
        let about = format!(
            "Said {probability:.2}; came true in {:.0}% of {outcomes}",
            observed * 100.0
        );
        view! {
            <circle
                cx=probability * 200.0
                cy=200.0 -
                observed * 200.0
                r=2.5 + 4.5 * (*outcomes as f64 / most).sqrt()
            >
                <title>{about}</title>
            </circle>
        }
    };
    let rule = |share: f64| {
        let at = share * 200.0;
        view! {
            <path class="rule" d=format!("M{at} 0V200M0 {at}H200") />
            <text x=at y="214" text-anchor="middle">
                {share.to_string()}
            </text>
            <text x="-10" y=203.0 - at text-anchor="end">
                {share.to_string()}
            </text>
        }
    };
    view! {
        <svg viewBox="-48 -10 260 242" role="img" aria-label="Reliability diagram">
            {[0.0, 0.25, 0.5, 0.75, 1.0].map(rule).into_iter().collect_view()}
            <path class="diagonal" d="M0 200L200 0" />
            <path class="threshold" d=format!("M{} 0V200", threshold * 200.0) />
            {bins.iter().map(dot).collect_view()}
            <text x="100" y="229" text-anchor="middle">
                "Probability given"
            </text>
            <text transform="translate(-38 100) rotate(-90)" text-anchor="middle">
                "Share that came true"
            </text>
        </svg>
    }
}
