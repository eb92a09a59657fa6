//! `waypost status`, `cost` and `runs`: what the server knows, as a table or as JSON.

use anyhow::Result;
use chrono::Local;
use clap::builder::PossibleValuesParser;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use uuid::Uuid;
use waypost_api::{
    Choices, Me, Page, Resolved, Run, RunKind, Scope, Spend, SpendBy, SpendMonth, SpendWindow,
    duration_text, total_text,
};

use super::client::Server;
use super::exit::Exit;
use super::terminal::{print, print_json, print_table};

#[derive(clap::Args)]
pub struct Status {
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub struct Cost {
    /// Such as 2026-12 [default: this UTC month]
    #[arg(long)]
    month: Option<String>,
    /// What a row stands for
    #[arg(long, default_value = "model", value_parser = one_of(SpendBy::ALL, SpendBy::as_str))]
    by: String,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
pub struct Runs {
    /// The run to show
    #[arg(conflicts_with_all = ["limit", "status", "kind"])]
    id: Option<Uuid>,
    /// How many to list, up to 200
    #[arg(short = 'n', long, default_value_t = 20)]
    limit: usize,
    /// Only those with this status
    #[arg(long, value_parser = one_of(waypost_api::Status::ALL, waypost_api::Status::as_str))]
    status: Option<String>,
    /// Only those of this kind
    #[arg(long, value_parser = one_of(RunKind::ALL, RunKind::as_str))]
    kind: Option<String>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct Shared {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

pub fn one_of<T: Copy>(all: &[T], word: fn(T) -> &'static str) -> PossibleValuesParser {
    PossibleValuesParser::new(all.iter().copied().map(word))
}

impl Status {
    /// Fails if the default agent has no model to try. Only an admin is told each entry's health.
    pub async fn run(self) -> Result<()> {
        let client = self.shared.server.connect()?;
        let me: Me = client.get("me").await?;
        let (Choices { agents, routes }, spend): (_, Spend) =
            (client.get("choices").await?, client.get("spend").await?);
        let mut orders = Vec::new();
        for route in routes.iter().filter(|_| me.scopes.contains(&Scope::Admin)) {
            let endpoint = format!(
                "routes/{}/resolve",
                utf8_percent_encode(&route.name, NON_ALPHANUMERIC)
            );
            orders.push(client.get::<Page<Resolved>>(&endpoint).await?.items);
        }
        if self.shared.json {
            let mut routes = json!(routes);
            orders
                .iter()
                .enumerate()
                .for_each(|(at, order)| routes[at]["order"] = json!(order));
            print_json(
                &json!({"url": client.url, "me": me, "agents": agents, "routes": routes, "spend": spend}),
            )?;
        } else {
            let route_rows = routes.iter().enumerate().map(|(at, route)| {
                let order = orders.get(at).map_or(route.models.clone(), |order| {
                    order.iter().map(entry_text).collect()
                });
                [format!("Route {}", route.name), order.join(" → ")]
            });
            let names: Vec<_> = agents.iter().map(|agent| agent.name.as_str()).collect();
            let rows = [
                ("Server", format!("{}, as {}", client.url, me.name)),
                ("Today", window_text(&spend.day)),
                ("This month", window_text(&spend.month)),
                ("Agents", names.join(", ")),
            ];
            print_table(
                rows.map(|(name, value)| [name.to_owned(), value])
                    .into_iter()
                    .chain(route_rows),
            )?;
        }
        match agents
            .first()
            .filter(|agent| routes.iter().all(|route| route.name != agent.route))
        {
            Some(agent) => {
                Err(Exit::Failed
                    .because(format!("The route “{}” has no model to try.", agent.route)))
            }
            None => Ok(()),
        }
    }
}

fn entry_text(entry: &Resolved) -> String {
    let state = match entry {
        Resolved {
            cooling_until: Some(_),
            ..
        } => " (cooling down)",
        Resolved { failing: true, .. } => " (failing)",
        _ => "",
    };
    format!("{} via {}{state}", entry.model, entry.provider)
}

fn window_text(window: &SpendWindow) -> String {
    let limit = window.limit_usd.map(|limit| {
        format!(
            " of {limit}{}",
            if window.over { ", over the limit" } else { "" }
        )
    });
    total_text(Some(window.spend_usd), window.unpriced_steps) + &limit.unwrap_or_default()
}

impl Cost {
    pub async fn run(self) -> Result<()> {
        let query =
            serde_urlencoded::to_string([("month", self.month.as_ref()), ("by", Some(&self.by))])?;
        let month: SpendMonth = self
            .shared
            .server
            .connect()?
            .get(&format!("spend/month?{query}"))
            .await?;
        if self.shared.json {
            return print_json(&month);
        }
        let rows = month.groups.iter().map(|group| {
            let name = group.name.clone().unwrap_or(format!("(no {})", self.by));
            [
                name,
                group.steps.to_string(),
                group.tokens.to_string(),
                total_text(Some(group.spend_usd), group.unpriced_steps),
            ]
        });
        if !month.groups.is_empty() {
            print_table(
                [[&self.by.to_uppercase(), "STEPS", "TOKENS", "COST"].map(String::from)]
                    .into_iter()
                    .chain(rows),
            )?;
        }
        let pace = month
            .projected_usd
            .map(|projected| format!(", heading for {projected}"))
            .unwrap_or_default();
        let total = total_text(Some(month.spend_usd), month.unpriced_steps);
        print(&format!(
            "{}: {total}{pace}\n",
            month.first_day.format("%B %Y")
        ))
    }
}

impl Runs {
    pub async fn run(self) -> Result<()> {
        let client = self.shared.server.connect()?;
        if let Some(id) = self.id {
            let run: Run = client.get(&format!("runs/{id}")).await?;
            return if self.shared.json {
                print_json(&run)
            } else {
                print_run(&run)
            };
        }
        let query = [
            ("limit", Some(self.limit.to_string())),
            ("status", self.status),
            ("kind", self.kind),
        ];
        let runs: Page<Run> = client
            .get(&format!("runs?{}", serde_urlencoded::to_string(query)?))
            .await?;
        if self.shared.json {
            return print_json(&runs);
        }
        let rows = runs.items.iter().map(|run| {
            let started = run
                .started_at
                .with_timezone(&Local)
                .format("%Y-%m-%d %H:%M");
            [
                run.id.to_string(),
                started.to_string(),
                run.kind.to_string(),
                run.status.to_string(),
                run.receipt().join(" · "),
            ]
        });
        print_table(
            [["RUN", "STARTED", "KIND", "STATUS", "RECEIPT"].map(String::from)]
                .into_iter()
                .chain(rows),
        )
    }
}

fn print_run(run: &Run) -> Result<()> {
    print(&format!("{} · {}\n", run.status, run.receipt().join(" · ")))?;
    print_table(run.steps.iter().map(|step| {
        [
            step.number.to_string(),
            format!("{} via {}", step.model, step.provider),
            step.status.to_string(),
            step.tokens_text().unwrap_or_default(),
            step.latency_ms.map(duration_text).unwrap_or_default(),
            total_text(step.cost_usd, 0),
            step.error.clone().unwrap_or_default(),
        ]
    }))?;
    run.error
        .iter()
        .chain([&run.answer])
        .filter(|text| !text.is_empty())
        .try_for_each(|text| print(&format!("\n{text}\n")))
}
