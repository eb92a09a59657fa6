//! Spend today and this month, and the last two days hour by hour.

use leptos::prelude::*;
use waypost_api::{Spend, SpendHour, SpendWindow, Usd, total_text};

use crate::components::loaded;
use crate::{api, browser};

#[component]
pub fn Charts() -> impl IntoView {
    let data = api::resource(|| async {
        Ok((api::get("/spend").await?, api::list("/spend/hours").await?))
    });
    loaded(data, |data: Memo<(Spend, Vec<SpendHour>)>| {
        move || {
            let (spend, hours) = data.get();
            let spent = hours.iter().map(|hour| hour.spend_usd).sum::<Usd>();
            let sum = |count: fn(&SpendHour) -> i64| hours.iter().map(count).sum::<i64>();
            let spend_bar = |hour: &SpendHour| {
                (
                    hour.spend_usd.as_f64(),
                    0.0,
                    total_text(Some(hour.spend_usd), hour.unpriced_steps),
                )
            };
            let steps_text = |steps, failed| {
                if failed == 0 {
                    format!("{steps}")
                } else {
                    format!("{steps} ({failed} failed)")
                }
            };
            let steps_bar = |hour: &SpendHour| {
                (
                    hour.steps as f64,
                    hour.failed_steps as f64,
                    steps_text(hour.steps, hour.failed_steps),
                )
            };
            view! {
                <div class="charts">
                    <div class="card totals">{total("Today", spend.day)}{total("This month", spend.month)}</div>
                    {chart(
                        "Spend, last 48 hours",
                        total_text(Some(spent), sum(|hour| hour.unpriced_steps)),
                        &hours,
                        spend_bar,
                    )}
                    {chart(
                        "Steps, last 48 hours",
                        steps_text(sum(|hour| hour.steps), sum(|hour| hour.failed_steps)),
                        &hours,
                        steps_bar,
                    )}
                </div>
            }
        }
    })
}

fn total(name: &'static str, window: SpendWindow) -> impl IntoView {
    view! {
        <div>
            <p class="muted">
                {name}<span class="hint">{format!(" · resets {}", browser::day_and_time(window.resets_at))}</span>
            </p>
            <p class="figure">{total_text(Some(window.spend_usd), window.unpriced_steps)}</p>
        </div>
    }
}

/// `bar` gives an hour's height, the part of it that failed, and its text.
fn chart(
    name: &'static str,
    sum: String,
    hours: &[SpendHour],
    bar: impl Fn(&SpendHour) -> (f64, f64, String),
) -> AnyView {
    let tallest = hours
        .iter()
        .map(|hour| bar(hour).0)
        .fold(f64::MIN_POSITIVE, f64::max);
    let percent =
        |part: f64, whole: f64| format!("{:.1}%", 100.0 * part / whole.max(f64::MIN_POSITIVE));
    let column = |hour: &SpendHour| {
        let (height, failed, text) = bar(hour);
        view! {
            <div title=format!("{}: {text}", browser::day_and_time(hour.hour))>
                <div class:some={height > 0.0} style:height=percent(height, tallest)>
                    <div class="failed" style:height=percent(failed, height)></div>
                </div>
            </div>
        }
    };
    view! {
        <div class="card chart">
            <p class="muted">{name}</p>
            <p class="figure">{sum}</p>
            <div class="bars" role="img" aria-label=format!("{name}, by the hour")>
                {hours.iter().map(column).collect_view()}
            </div>
            <p class="row hint">
                <span>{hours.first().map(|first| browser::day_and_time(first.hour))}</span>
                <span>"now"</span>
            </p>
        </div>
    }
    .into_any()
}
