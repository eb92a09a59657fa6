//! `waypost eval`: runs a suite on the server, shows its progress, and holds its figures against bounds.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use waypost_api::{
    Eval, ImportedCases, MAX_FILE_BYTES, NewEval, Page, SetPart, Status, Suite, SuiteInfo, Unit,
    Usd, total_text,
};

use super::client::{Client, Server};
use super::exit::Exit;
use super::reports::one_of;
use super::terminal::{note, print, print_json, print_table};

pub const CODES: &str = "\
It connects to WAYPOST_URL with the key in WAYPOST_API_KEY, which needs the admin scope.

Exit codes:
  0    It ran to its end, and every bound holds
  7    A bound does not hold or has no figure. With any bound, errors must be 0 or have their own
  1    It ended early
  2    A wrong argument or file
  3    The server could not be reached
  4    The key is missing, unknown or lacks the scope
  130  Stopped with Ctrl-C";
const BAR_WIDTH: usize = 30;

#[derive(clap::Args)]
pub struct Options {
    #[arg(value_parser = one_of(Suite::ALL, Suite::as_str))]
    suite: String,
    /// The set of cases [default: the name of the --cases file, or else starter]
    #[arg(long, value_name = "NAME")]
    set: Option<String>,
    /// Run the set's held-out cases, which keep only totals
    #[arg(long)]
    held_out: bool,
    /// First replace the set's cases with these, in JSON Lines or CSV
    #[arg(long, value_name = "FILE")]
    cases: Option<PathBuf>,
    /// First replace its documents, or for dispatch its agents' examples
    #[arg(long, value_name = "FILE")]
    fixtures: Option<PathBuf>,
    /// Who answers [default: the default agent]
    #[arg(short, long, value_name = "NAME")]
    agent: Option<String>,
    /// In place of the agent's routes, or of the classifier
    #[arg(short, long, value_name = "NAME")]
    route: Option<String>,
    /// Stop once this much is spent [default: 2]
    #[arg(long, value_name = "DOLLARS")]
    limit: Option<Usd>,
    /// Fail unless the metric is at least this, such as accuracy=0.9
    #[arg(long, value_name = "METRIC=VALUE", value_parser = bound)]
    min: Vec<(String, f64)>,
    /// Fail unless it is at most this, such as leaked=0
    #[arg(long, value_name = "METRIC=VALUE", value_parser = bound)]
    max: Vec<(String, f64)>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Options {
    pub async fn run(self) -> Result<()> {
        let (client, suite) = (
            self.server.connect()?,
            Suite::from_word(&self.suite).unwrap_or_default(),
        );
        let known = client
            .get::<Page<SuiteInfo>>("eval-suites")
            .await?
            .items
            .into_iter()
            .find(|known| known.suite == suite);
        let known = known
            .ok_or_else(|| Exit::Usage.because(format!("The server has no suite {suite}.")))?;
        let names: Vec<_> = known
            .metrics
            .iter()
            .map(|metric| metric.name.as_str())
            .collect();
        if let Some((name, _)) = self
            .min
            .iter()
            .chain(&self.max)
            .find(|(name, _)| !names.contains(&name.as_str()))
        {
            return Err(Exit::Usage.because(format!(
                "The suite {suite} has no metric “{name}”. It has: {}.",
                names.join(", ")
            )));
        }
        let is_share = |name: &str| {
            known
                .metrics
                .iter()
                .any(|metric| metric.name == name && metric.unit == Unit::Share)
        };
        if let Some((name, value)) = self
            .min
            .iter()
            .chain(&self.max)
            .find(|(name, value)| is_share(name) && *value > 1.0)
        {
            return Err(Exit::Usage.because(format!(
                "{name} is from 0 to 1. For a percentage, write {name}={value}%."
            )));
        }
        let set = self.import(&client, suite).await?;
        let new = NewEval {
            suite,
            set,
            held_out: self.held_out,
            agent: self.agent.clone(),
            route: self.route.clone(),
            limit_usd: self.limit,
        };
        let endpoint = format!("evals/{}", client.post::<Eval>("evals", &new).await?.id);
        let (eval, was_stopped) = tokio::select! {
            ended = follow(&client, &endpoint) => (ended?, false),
            _ = tokio::signal::ctrl_c() => (client.post(&format!("{endpoint}/stop"), &json!({})).await?, true),
        };
        // A reader that has left must not turn a broken bound into a success.
        let _ = if self.json {
            print_json(&eval)
        } else {
            report(&eval, &known)
        };
        if eval.status != Status::Done {
            return Err(if was_stopped {
                Exit::Stopped
            } else {
                Exit::Failed
            }
            .because(eval.reason.unwrap_or_default()));
        }
        let bounds = self
            .min
            .iter()
            .map(|bound| (bound, "below"))
            .chain(self.max.iter().map(|bound| (bound, "above")));
        let broken = bounds.filter_map(|((name, bound), side)| {
            match eval.metrics.get(name).map(|figure| figure.value) {
                None => Some(format!("No case counted for {name}.")),
                Some(value) => (if side == "below" {
                    bound - value
                } else {
                    value - bound
                } > 1e-12)
                    .then(|| format!("{name} is {value:.4}, {side} {bound}.")),
            }
        });
        // A rate of faults leaves errors out, so a bound on one must not hold by them.
        let forbids_errors = !(self.min.is_empty() && self.max.is_empty())
            && self.max.iter().all(|(name, _)| name != "errors");
        let errors = (forbids_errors && eval.errors > 0).then(|| {
            format!(
                "A provider failed in {} of {} cases. Allow some with --max errors=0.1.",
                eval.errors, eval.n
            )
        });
        let broken: Vec<_> = broken.chain(errors).collect();
        if broken.is_empty() {
            Ok(())
        } else {
            Err(Exit::OutOfBounds.because(broken.join(" ")))
        }
    }

    /// Gives the set to run.
    async fn import(&self, client: &Client, suite: Suite) -> Result<Option<String>> {
        let stem = |file: &Path| {
            let stem = file.file_stem().unwrap_or_default().to_string_lossy();
            stem.split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join("-")
                .chars()
                .take(64)
                .collect()
        };
        let set = self.set.clone().or(self.cases.as_deref().map(stem));
        let cases = if self.held_out {
            SetPart::HeldOut
        } else {
            SetPart::Dev
        };
        for (file, part) in [(&self.fixtures, SetPart::Fixtures), (&self.cases, cases)] {
            let Some(file) = file else { continue };
            let set = set
                .as_ref()
                .ok_or_else(|| Exit::Usage.because("Name the --set that the fixtures are for."))?;
            let mut bytes = Vec::new();
            std::fs::File::open(file)
                .and_then(|opened| {
                    std::io::copy(
                        &mut std::io::Read::take(opened, MAX_FILE_BYTES as u64 + 1),
                        &mut bytes,
                    )
                })
                .map_err(|error| {
                    Exit::Usage.because(format!("{} cannot be read: {error}.", file.display()))
                })?;
            let endpoint = format!(
                "eval-suites/{suite}/{}?part={part}",
                utf8_percent_encode(set, NON_ALPHANUMERIC)
            );
            let imported: ImportedCases = client
                .put_file(&endpoint, bytes)
                .await
                .map_err(|error| error.context(file.display().to_string()))?;
            let ignored = Some(imported.ignored_columns.join(", "))
                .filter(|names| !names.is_empty())
                .map(|names| format!(" Not used: {names}."));
            note(&format!(
                "Rows from {} in the set “{set}”: {}.{}",
                file.display(),
                imported.rows,
                ignored.unwrap_or_default()
            ));
        }
        Ok(set)
    }
}

async fn follow(client: &Client, endpoint: &str) -> Result<Eval> {
    loop {
        let eval: Eval = client.get(endpoint).await?;
        let (filled, has_ended) = (
            BAR_WIDTH * eval.n / eval.cases,
            eval.status != Status::Running,
        );
        if std::io::stderr().is_terminal() {
            let bar = format!(
                "[{:BAR_WIDTH$}] {} of {} · {}",
                "#".repeat(filled),
                eval.n,
                eval.cases,
                total_text(Some(eval.spend_usd), eval.unpriced_steps)
            );
            eprint!("\r\x1b[K{}", if has_ended { "" } else { &bar });
        }
        if has_ended {
            return Ok(eval);
        }
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
}

fn report(eval: &Eval, known: &SuiteInfo) -> Result<()> {
    let labelled = if eval.model_labelled {
        ", model-labelled"
    } else {
        ""
    };
    let (part, date) = (
        if eval.held_out { "held out" } else { "dev" },
        eval.started_at.format("%Y-%m-%d"),
    );
    print(&format!(
        "{} · {} ({part}{labelled}) · {} of {} cases · {date}\n",
        eval.suite, eval.set, eval.n, eval.cases
    ))?;
    let prompts = Some(&eval.prompts_hash)
        .filter(|hash| !hash.is_empty())
        .map(|hash| format!("prompts {hash}"));
    let facts = eval
        .agent
        .iter()
        .chain(&eval.models)
        .cloned()
        .chain(prompts)
        .chain([total_text(Some(eval.spend_usd), eval.unpriced_steps)]);
    print(&format!("{}\n\n", facts.collect::<Vec<_>>().join(" · ")))?;
    let rows = known.metrics.iter().filter_map(|metric| {
        let figure = eval.metrics.get(&metric.name)?;
        Some([
            metric.name.clone(),
            metric.unit.text(figure.value),
            figure.interval_text(metric.unit),
            figure.n.to_string(),
            metric.about.clone(),
        ])
    });
    print_table(
        [["METRIC", "VALUE", "95% INTERVAL", "N", "MEANS"].map(str::to_owned)]
            .into_iter()
            .chain(rows),
    )
}

/// A share may be written as a percentage.
fn bound(typed: &str) -> Result<(String, f64), &'static str> {
    let (name, value) = typed.split_once('=').ok_or("write it like accuracy=0.9")?;
    let (digits, scale) = value
        .trim()
        .strip_suffix('%')
        .map_or((value, 1.0), |percent| (percent, 100.0));
    let number = digits
        .trim()
        .replace(',', ".")
        .parse::<f64>()
        .ok()
        .filter(|number| number.is_finite());
    Ok((
        name.trim().to_lowercase(),
        number.ok_or("its value is a number, such as 0.9 or 90%")? / scale,
    ))
}
