//! `waypost decide`: the wrappers, with the verdict as the exit code.

use anyhow::Result;
use serde_json::{Value, json};
use waypost_api::{
    Answers, Candidates, Case, DecisionOption, Ranking, Risk, Ruling, Verdict, Wrapper,
};
use waypost_core::field;
use waypost_protocols::text_of;

use super::client::Server;
use super::exit::Exit;
use super::reports::one_of;
use super::terminal::{note, piped, print, print_json};

pub const CODES: &str = "\
It connects to WAYPOST_URL with the key in WAYPOST_API_KEY. Only 0 means going ahead.

Exit codes:
  0  Proceed; for ask and rerank, done
  6  Escalate: leave it to your own model, or to a person
  3  Unavailable: make this one decision yourself
  2  A wrong argument or input
  4  The key is missing, unknown or lacks the scope
  5  Your cap or your key's rate limit was reached";

#[derive(clap::Subcommand)]
pub enum Decide {
    /// Say whether to go ahead. By default: whether a shell command is safe to run unattended
    #[command(after_help = CODES)]
    Gate(Judge),
    /// Print the best of some options
    #[command(after_help = CODES)]
    Choose(Judge),
    /// Print whether a note is a task, a link or a thought
    #[command(after_help = CODES)]
    Triage(Judge),
    /// Print the best candidates for a query. They are the arguments after it, or the lines of standard input
    #[command(after_help = CODES)]
    Rerank {
        query: String,
        candidates: Vec<String>,
        /// How many to print [default: 2]
        #[arg(long, value_name = "COUNT")]
        top: Option<usize>,
        /// Print the whole reply as JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        server: Server,
    },
    /// Send System One's JSON from standard input, and print the answers
    #[command(after_help = CODES)]
    Ask {
        /// The answers are always JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        server: Server,
    },
}

#[derive(clap::Args)]
pub struct Judge {
    /// What is judged; put -- before it. Only without it is standard input read
    state: Vec<String>,
    /// A named decision
    #[arg(short, long)]
    name: Option<String>,
    /// A question of your own
    #[arg(short, long)]
    question: Option<String>,
    /// One of its options; without any, the answers are yes and no
    #[arg(short, long = "option", value_name = "NAME[: DESCRIPTION]")]
    options: Vec<String>,
    /// Its answer that means going ahead
    #[arg(long, value_name = "ANSWER")]
    go_ahead: Option<String>,
    /// What is at stake [default: destructive for a gate, and else cheap]
    #[arg(long, value_parser = one_of(Risk::ALL, Risk::as_str))]
    risk: Option<String>,
    /// In place of the risk's
    #[arg(long, value_name = "PROBABILITY")]
    threshold: Option<f64>,
    /// The state holds text from outside, so what is destructive always escalates
    #[arg(long)]
    untrusted: bool,
    /// Print the whole reply as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Decide {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Gate(judge) => judge.run(Wrapper::Gate).await,
            Self::Choose(judge) => judge.run(Wrapper::Choose).await,
            Self::Triage(judge) => judge.run(Wrapper::Triage).await,
            Self::Rerank {
                query,
                mut candidates,
                top,
                json,
                server,
            } => {
                let client = server.connect()?;
                if candidates.is_empty() {
                    candidates = piped()?
                        .lines()
                        .filter(|line| !line.trim().is_empty())
                        .map(str::to_owned)
                        .collect();
                }
                let given = Candidates {
                    query,
                    candidates: candidates.into_iter().map(Value::from).collect(),
                    top,
                };
                let ranking: Ranking = client.post("decide/rerank", &given).await?;
                if json {
                    print_json(&ranking)
                } else {
                    print(
                        &ranking
                            .items
                            .iter()
                            .map(|one| text_of(&one.candidate) + "\n")
                            .collect::<String>(),
                    )
                }
            }
            Self::Ask { server, .. } => {
                let (client, body) = (server.connect()?, piped()?);
                let body: Box<serde_json::value::RawValue> =
                    serde_json::from_str(&body).map_err(|error| {
                        Exit::Usage.because(field::not_json("Standard input", &error).message)
                    })?;
                print_json(&client.post::<Answers>("decide/ask", &body).await?)
            }
        }
    }
}

impl Judge {
    async fn run(self, wrapper: Wrapper) -> Result<()> {
        let Self {
            state,
            name,
            question,
            options,
            go_ahead,
            risk,
            threshold,
            untrusted,
            json,
            server,
        } = self;
        let client = server.connect()?;
        // A gate often runs in a loop that is reading its commands from standard input.
        let state = if state.is_empty() {
            piped()?
        } else {
            state.join(" ")
        };
        let options: Vec<_> = options
            .iter()
            .map(|typed| DecisionOption::from_typed(typed))
            .collect();
        if threshold.is_some_and(|threshold| !threshold.is_finite()) {
            return Err(Exit::Usage.because("A threshold is a probability, such as 0.85."));
        }
        let (options, go_ahead) = (
            (!options.is_empty()).then(|| json!(options)),
            go_ahead.map(Value::from),
        );
        let risk = risk.as_deref().and_then(Risk::from_word);
        let case = Case {
            state: state.trim_end().into(),
            name,
            question,
            options,
            go_ahead,
            risk,
            threshold,
            untrusted,
        };
        let ruling: Ruling = client.post(&format!("decide/{wrapper}"), &case).await?;
        // A reader that has left must not turn the verdict into a success.
        let _ = match (json, wrapper) {
            (true, _) => print_json(&ruling),
            (false, Wrapper::Gate) => print(&format!("{}\n", ruling.verdict)),
            (false, _) => print(&format!("{}\n", ruling.choice)),
        };
        let uncalibrated = if ruling.about.calibrated {
            ""
        } else {
            ", not calibrated"
        };
        let receipt = format!(
            "{} ({}{uncalibrated}; decision {})",
            ruling.reason, ruling.about.model, ruling.about.id
        );
        if ruling.verdict == Verdict::Escalate {
            return Err(Exit::Escalate.because(receipt));
        }
        note(&receipt);
        Ok(())
    }
}
