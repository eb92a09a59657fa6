//! Spend today and this month, and the last two days hour by hour.

use leptos::prelude::*;
use waypost_api::{Spend, SpendHour, SpendWindow, Usd, total_text};

use crate::components::loaded;
use crate::{api, browser};

#[derive(Clone, PartialEq)]
struct ChartData {
    spend: Spend,
    hours: Vec<SpendHour>,
}

struct Bar {
    height: f64,
    /// The part of the height that is drawn as failed.
    failed: f64,
    text: String,
}

#[component]
pub fn Charts() -> impl IntoView {
    let data = api::resource(|| async {
        Ok(ChartData {
            spend: api::spend::current().await?,
            hours: api::spend::recent_hours().await?,
        })
    });
    loaded(data, |data| move || charts(data.get()))
}

fn charts(data: ChartData) -> impl IntoView {
    let ChartData { spend, hours } = data;
    let spent: Usd = hours.iter().map(|hour| hour.spend_usd).sum();
    let sum = |count: fn(&SpendHour) -> i64| hours.iter().map(count).sum::<i64>();
    let spend_total = total_text(Some(spent), sum(|hour| hour.unpriced_steps));
    let steps_total = steps_text(sum(|hour| hour.steps), sum(|hour| hour.failed_steps));
    view! {
        <div class="charts">
            <div class="card totals">
                {total("Today", spend.day)}
                {total("This month", spend.month)}
            </div>
            {chart("Spend, last 48 hours", spend_total, &hours, spend_bar)}
            {chart("Provider requests, last 48 hours", steps_total, &hours, steps_bar)}
        </div>
    }
}

fn spend_bar(hour: &SpendHour) -> Bar {
    Bar {
        height: hour.spend_usd.as_f64(),
        failed: 0.0,
        text: total_text(Some(hour.spend_usd), hour.unpriced_steps),
    }
}

fn steps_bar(hour: &SpendHour) -> Bar {
    Bar {
        height: hour.steps as f64,
        failed: hour.failed_steps as f64,
        text: steps_text(hour.steps, hour.failed_steps),
    }
}

fn steps_text(steps: i64, failed: i64) -> String {
    if failed == 0 {
        steps.to_string()
    } else {
        format!("{steps} ({failed} failed)")
    }
}

fn total(name: &'static str, window: SpendWindow) -> impl IntoView {
    let resets = format!(" · resets {}", browser::day_and_time(window.resets_at));
    view! {
        <div>
            <p class="muted">
                {name}
                <span class="hint">{resets}</span>
            </p>
            <p class="figure">{total_text(Some(window.spend_usd), window.unpriced_steps)}</p>
        </div>
    }
}

fn chart(
    name: &'static str,
    sum: String,
    hours: &[SpendHour],
    bar: fn(&SpendHour) -> Bar,
) -> AnyView {
    let tallest = hours
        .iter()
        .map(|hour| bar(hour).height)
        .fold(f64::MIN_POSITIVE, f64::max);
    let percent =
        |part: f64, whole: f64| format!("{:.1}%", 100.0 * part / whole.max(f64::MIN_POSITIVE));
    let column = |hour: &SpendHour| {
        let Bar {
            height,
            failed,
            text,
        } = bar(hour);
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
