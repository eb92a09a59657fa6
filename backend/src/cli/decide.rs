//! `waypost decide` asks the decision model a question, and gives its verdict as the exit code.

use anyhow::Result;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use waypost_api::{
    Answers, Candidates, Case, DecisionOption, Ranking, Risk, Ruling, Verdict, Wrapper,
};
use waypost_core::field;
use waypost_protocols::text_of;

use super::args::one_of;
use super::client::ServerArgs;
use super::exit::Exit;
use super::input::read_piped_text;
use super::terminal::{print_json, print_line, print_to_stderr};

pub const HELP: &str = "\
This command connects to WAYPOST_URL with the key in WAYPOST_API_KEY. \
Go ahead only if it exits with 0.

Exit codes:
  0  Proceed. For ask and rerank, success
  6  Escalate: leave the decision to your own model, or to a person
  3  The decision model is unavailable: make this decision yourself
  2  An argument or the input is invalid
  4  The key is missing, unknown, or lacks the scope
  5  Your spending cap or your key's rate limit was reached";

#[derive(clap::Subcommand)]
pub enum DecideCommand {
    /// Decide whether to go ahead. By default, it asks whether a shell command is safe to run
    /// unattended
    #[command(after_help = HELP)]
    Gate(CaseArgs),
    /// Print the best of several options
    #[command(after_help = HELP)]
    Choose(CaseArgs),
    /// Print whether a note is a task, a link or a thought
    #[command(after_help = HELP)]
    Triage(CaseArgs),
    /// Print the candidates that best match a query
    #[command(after_help = HELP)]
    Rerank(RerankArgs),
    /// Read a request in System One's JSON format from standard input, and print the answers
    #[command(after_help = HELP)]
    Ask {
        /// Has no effect, because the answers are always JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        server: ServerArgs,
    },
}

#[derive(clap::Args)]
pub struct CaseArgs {
    /// The text to decide about, after `--`. If it is left out, it is read from standard input
    state: Vec<String>,
    /// Use the saved decision with this name
    #[arg(short, long)]
    name: Option<String>,
    /// Ask a question of your own
    #[arg(short, long)]
    question: Option<String>,
    /// A possible answer to your question. Repeat it for each. Without any, the answers are yes and
    /// no
    #[arg(short, long = "option", value_name = "NAME[: DESCRIPTION]")]
    options: Vec<String>,
    /// The answer to your question that means “go ahead”
    #[arg(long, value_name = "ANSWER")]
    go_ahead: Option<String>,
    /// What is at stake, which sets the threshold [default: destructive for gate, otherwise cheap]
    #[arg(long, value_parser = one_of(Risk::ALL, Risk::as_str))]
    risk: Option<String>,
    /// How sure the model must be to proceed, instead of the risk's threshold
    #[arg(long, value_name = "PROBABILITY")]
    threshold: Option<f64>,
    /// Mark the text as coming from outside, so that a destructive decision always escalates
    #[arg(long)]
    untrusted: bool,
    /// Print the whole reply as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

#[derive(clap::Args)]
pub struct RerankArgs {
    /// What the candidates are ranked against
    query: String,
    /// The candidates. If they are left out, each line of standard input is one
    candidates: Vec<String>,
    /// How many candidates to print [default: 2]
    #[arg(long, value_name = "COUNT")]
    top: Option<usize>,
    /// Print the whole reply as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: ServerArgs,
}

pub async fn run(command: DecideCommand) -> Result<()> {
    match command {
        DecideCommand::Gate(args) => decide(Wrapper::Gate, args).await,
        DecideCommand::Choose(args) => decide(Wrapper::Choose, args).await,
        DecideCommand::Triage(args) => decide(Wrapper::Triage, args).await,
        DecideCommand::Rerank(args) => rerank(args).await,
        DecideCommand::Ask { server, .. } => ask(server).await,
    }
}

async fn decide(wrapper: Wrapper, args: CaseArgs) -> Result<()> {
    let client = args.server.client()?;
    // Standard input is left alone if possible, because a gate often runs in a loop that reads it.
    let state = if args.state.is_empty() {
        read_piped_text()?
    } else {
        args.state.join(" ")
    };
    if args
        .threshold
        .is_some_and(|threshold| !threshold.is_finite())
    {
        return Err(Exit::Usage.error("A threshold is a probability, such as 0.85."));
    }
    let options: Vec<_> = args
        .options
        .iter()
        .map(|text| DecisionOption::from_typed(text))
        .collect();
    let case = Case {
        state: state.trim_end().into(),
        name: args.name,
        question: args.question,
        options: (!options.is_empty()).then(|| json!(options)),
        go_ahead: args.go_ahead.map(Value::from),
        risk: args.risk.as_deref().and_then(Risk::from_word),
        threshold: args.threshold,
        untrusted: args.untrusted,
    };
    let ruling: Ruling = client.post(&format!("decide/{wrapper}"), &case).await?;

    // A failure to print is ignored, because a broken pipe would turn any verdict into exit code 0.
    let _ = if args.json {
        print_json(&ruling)
    } else if matches!(wrapper, Wrapper::Gate) {
        print_line(&ruling.verdict.to_string())
    } else {
        print_line(&ruling.choice)
    };
    if ruling.verdict == Verdict::Escalate {
        return Err(Exit::Escalate.error(receipt(&ruling)));
    }
    print_to_stderr(&receipt(&ruling));
    Ok(())
}

fn receipt(ruling: &Ruling) -> String {
    let about = &ruling.about;
    let warning = if about.calibrated {
        ""
    } else {
        ", not calibrated"
    };
    format!(
        "{} ({}{warning}; decision {})",
        ruling.reason, about.model, about.id
    )
}

async fn rerank(args: RerankArgs) -> Result<()> {
    let client = args.server.client()?;
    let candidates = if args.candidates.is_empty() {
        let text = read_piped_text()?;
        let lines = text.lines().filter(|line| !line.trim().is_empty());
        lines.map(Value::from).collect()
    } else {
        args.candidates.into_iter().map(Value::from).collect()
    };
    let request = Candidates {
        query: args.query,
        candidates,
        top: args.top,
    };
    let ranking: Ranking = client.post("decide/rerank", &request).await?;
    if args.json {
        return print_json(&ranking);
    }
    for item in &ranking.items {
        print_line(&text_of(&item.candidate))?;
    }
    Ok(())
}

async fn ask(server: ServerArgs) -> Result<()> {
    let client = server.client()?;
    let text = read_piped_text()?;
    let request: Box<RawValue> = serde_json::from_str(&text)
        .map_err(|error| Exit::Usage.error(field::not_json("Standard input", &error).message))?;
    let answers: Answers = client.post("decide/ask", &request).await?;
    print_json(&answers)
}
