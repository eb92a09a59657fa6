//! A month as stacked daily bars, and the table that is their legend.

use leptos::prelude::*;
use waypost_api::{SpendBy, SpendGroup, SpendMonth, Usd, total_text};

/// The most expensive groups have a colour each. The rest share grey.
const COLOURS: usize = 6;
/// The number of grid lines above the axis.
const LINES: u8 = 4;

fn series(rank: usize) -> String {
    format!("series-{}", rank.min(COLOURS))
}

fn name(group: &SpendGroup, by: SpendBy) -> String {
    let unnamed = match by {
        SpendBy::Agent => "No agent",
        SpendBy::Key => "No key",
        SpendBy::Model | SpendBy::Route | SpendBy::Member => "Provider tests",
    };
    group.name.clone().unwrap_or_else(|| unnamed.to_owned())
}

/// Returns the smallest round distance between grid lines with which [`LINES`] of them reach
/// `tallest`.
fn line_step(tallest: Usd) -> Usd {
    let round =
        (-9..12).flat_map(|power| ["1", "2", "2.5", "5"].map(|digits| format!("{digits}e{power}")));
    let reaches = |step: &Usd| step.as_f64() * f64::from(LINES) >= tallest.as_f64();
    round
        .flat_map(|step| step.parse())
        .find(reaches)
        .unwrap_or(tallest)
}

#[component]
pub fn Bars(month: SpendMonth, by: SpendBy) -> impl IntoView {
    let days = month.groups.first().map_or(0, |group| group.days_usd.len());
    let total = |day: usize| {
        month
            .groups
            .iter()
            .map(|group| group.days_usd[day])
            .sum::<Usd>()
    };
    let step = line_step(
        (0..days)
            .map(total)
            .max()
            .filter(|tallest| *tallest > Usd::ZERO)
            .unwrap_or(Usd(1.into())),
    );
    let height = |amount: Usd| {
        format!(
            "{:.2}%",
            100.0 * amount.as_f64() / (step.as_f64() * f64::from(LINES))
        )
    };
    let column = |day: usize| {
        let spent: Vec<_> = month
            .groups
            .iter()
            .enumerate()
            .filter(|(_, group)| group.days_usd[day] > Usd::ZERO)
            .collect();
        let part = |(rank, group): &(usize, &SpendGroup)| {
            view! { <div class=series(*rank) style:height=height(group.days_usd[day])></div> }
        };
        let line = |(rank, group): &(usize, &SpendGroup)| {
            view! {
                <p class="row">
                    <i class=series(*rank)></i>
                    <span>{name(group, by)}</span>
                    {group.days_usd[day].to_string()}
                </p>
            }
        };
        let tip = (!spent.is_empty()).then(|| {
            view! {
                <div class="tip" class:before={2 * day > days}>
                    <p class="row">
                        <span>{(month.first_day + chrono::Days::new(day as u64)).to_string()}</span>
                        <strong>{total(day).to_string()}</strong>
                    </p>
                    {spent.iter().take(COLOURS).map(line).collect_view()}
                </div>
            }
        });
        view! {
            <div class="day" data-day=day + 1>
                {spent.iter().map(part).collect_view()}
                {tip}
            </div>
        }
    };
    let line = |count: u8| {
        view! {
            <div>
                <span>{std::iter::repeat_n(step, count.into()).sum::<Usd>().to_string()}</span>
            </div>
        }
    };
    view! {
        <div
            class="stacked"
            role="img"
            aria-label="Spend for each day. The table below has the totals."
        >
            <div class="scale">{(0..=LINES).rev().map(line).collect_view()}</div>
            {(0..days).map(column).collect_view()}
        </div>
    }
}

#[component]
pub fn Legend(month: SpendMonth, by: SpendBy) -> impl IntoView {
    let row = |(rank, group): (usize, &SpendGroup)| {
        let share = (group.spend_usd > Usd::ZERO).then(|| {
            format!(
                "{:.0}%",
                100.0 * group.spend_usd.as_f64() / month.spend_usd.as_f64()
            )
        });
        view! {
            <tr>
                <td>
                    <span class="row">
                        <i class=series(rank)></i>
                        {name(group, by)}
                    </span>
                </td>
                <td class="right roomy">{crate::browser::number(group.steps)}</td>
                <td class="right roomy">{crate::browser::number(group.tokens)}</td>
                <td class="right">{share}</td>
                <td class="right">{total_text(Some(group.spend_usd), group.unpriced_steps)}</td>
            </tr>
        }
    };
    view! {
        <table class="figures legend">
            <thead>
                <tr>
                    <th>{by.as_str()}</th>
                    <th class="right roomy">"Requests"</th>
                    <th class="right roomy">"Tokens"</th>
                    <th class="right">"Share"</th>
                    <th class="right">"Cost"</th>
                </tr>
            </thead>
            <tbody>{month.groups.iter().enumerate().map(row).collect_view()}</tbody>
        </table>
    }
}
