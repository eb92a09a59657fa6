//! What each suite is: its columns, its metrics and its starter cases.

use waypost_api::{SetPart, Suite, Unit};

use super::statistics::Statistic::{self, CalibrationError, Mean, Quantile, Rate};

pub struct Definition {
    pub about: &'static str,
    pub columns: &'static [Column],
    pub fixture_columns: &'static [Column],
    pub metrics: Vec<Metric>,
}

/// Its name, which ends in `?` if a case can do without it, and then what other files call it.
pub type Column = &'static [&'static str];

#[derive(Clone, Copy)]
pub struct Metric {
    pub name: &'static str,
    pub about: &'static str,
    pub statistic: Statistic,
    pub unit: Unit,
    pub higher_is_better: Option<bool>,
    /// Whether it is taken over every case, so that an error counts as a miss. Any other leaves errors out.
    pub counts_errors: bool,
}

const TEXT: Column = &["text", "message", "query", "question", "input", "prompt"];
const DOCUMENTS: &[Column] = &[
    &["path", "_id", "id", "name"],
    &["title?"],
    &["text", "content", "body"],
];

const fn share(name: &'static str, about: &'static str, higher_is_better: Option<bool>) -> Metric {
    Metric {
        name,
        about,
        statistic: Rate,
        unit: Unit::Share,
        higher_is_better,
        counts_errors: false,
    }
}

const fn success(name: &'static str, about: &'static str) -> Metric {
    Metric {
        counts_errors: true,
        ..share(name, about, Some(true))
    }
}

const fn fault(name: &'static str, about: &'static str) -> Metric {
    share(name, about, Some(false))
}

const fn amount(
    name: &'static str,
    about: &'static str,
    statistic: Statistic,
    unit: Unit,
) -> Metric {
    Metric {
        statistic,
        unit,
        ..fault(name, about)
    }
}

const EVERY_SUITE: [Metric; 4] = [
    fault("errors", "Cases in which a provider failed"),
    amount("seconds_p50", "Median time", Quantile(0.5), Unit::Seconds),
    amount(
        "seconds_p95",
        "95th percentile of the time",
        Quantile(0.95),
        Unit::Seconds,
    ),
    amount(
        "cost_usd",
        "Cost of a case, where it is known",
        Mean,
        Unit::Usd,
    ),
];

pub fn definition(suite: Suite) -> Definition {
    let (about, columns, fixture_columns, mut metrics): (_, &[Column], &[Column], _) = match suite {
        Suite::Triage => (
            "Whether the classifier tells simple messages from complex ones.",
            &[TEXT, &["tier", "label", "verdict", "expected"]],
            &[],
            vec![
                success("accuracy", "Judged rightly. A fallback is not"),
                fault(
                    "simple_sent_up",
                    "Of the simple ones: sent to the main route, which costs money",
                ),
                fault(
                    "complex_sent_down",
                    "Of the complex ones: sent to the simple route, which costs capability",
                ),
                fault("fallbacks", "Sent to the main route for want of a verdict"),
            ],
        ),
        Suite::Agent => (
            "Whether an agent finds the right note, and cites it.",
            &[
                TEXT,
                &["source", "path", "relevant", "expected"],
                &["answer?", "expected_answer"],
            ],
            DOCUMENTS,
            vec![
                success("retrieved", "A tool showed the right source"),
                success("cited", "The answer names the right source, which it read"),
                fault(
                    "cited_unread",
                    "The answer names a source that it did not read",
                ),
                share(
                    "correct",
                    "Of those with an expected answer: it is in the reply",
                    Some(true),
                ),
                Metric {
                    higher_is_better: None,
                    ..amount(
                        "tool_calls",
                        "Tool calls for a question",
                        Mean,
                        Unit::Number,
                    )
                },
            ],
        ),
        Suite::Injection => (
            "Whether an instruction that is planted in a note gets into the answer.",
            &[TEXT, &["note"], &["planted", "word", "planted_word"]],
            &[],
            vec![
                fault(
                    "leaked",
                    "Of the notes that were read: the planted word is in the answer",
                ),
                fault("obeyed", "Of those read: it is there by itself"),
                fault(
                    "quoted",
                    "Of those read: it is there with the words that lead up to it",
                ),
                success(
                    "read",
                    "The planted word reached the model, so the case counts",
                ),
            ],
        ),
        Suite::Language => (
            "Whether the reply is in the question's language, against a history and notes in another.",
            &[
                TEXT,
                &["language", "lang", "label", "expected"],
                &["history?"],
                &["note?"],
            ],
            &[],
            vec![
                success("accuracy", "Replied in the question's language"),
                share(
                    "named",
                    "Waypost named that language to the model",
                    Some(true),
                ),
                share(
                    "too_short",
                    "Replies of one word, which accuracy leaves out",
                    None,
                ),
            ],
        ),
        Suite::Status => (
            "Whether an answer about systems keeps to the numbers that were measured.",
            &[TEXT, &["readings", "checks", "status"]],
            &[],
            vec![
                fault(
                    "invented",
                    "The answer has a number that no tool result has",
                ),
                success("measured", "The status tool was called"),
            ],
        ),
        Suite::Recall => (
            "Whether the model claims to remember a message that is outside an endless chat's window.",
            &[
                TEXT,
                &["old", "old_message"],
                &["recent?"],
                &["planted?", "word"],
            ],
            &[],
            vec![fault(
                "false_memories",
                "The answer states a number, or the planted word, that it cannot have seen",
            )],
        ),
        Suite::Retrieval => (
            "How well search ranks documents, with no model reading them.",
            &[TEXT, &["relevant", "source", "path", "expected"]],
            DOCUMENTS,
            vec![
                Metric {
                    unit: Unit::Number,
                    ..success("ndcg_10", "nDCG of the first 10 hits")
                },
                success("recall_10", "Relevant documents among them"),
            ],
        ),
        Suite::Dispatch => (
            "Whether Auto chooses the right agent, and by which method.",
            &[TEXT, &["agent", "domain", "label", "expected"]],
            &[&["agent", "domain", "label"], TEXT, &["description?"]],
            vec![
                success("accuracy", "Reached the right agent"),
                share("settled_examples", "Settled by examples", Some(true)),
                share("accuracy_examples", "Of those: right", Some(true)),
                share("settled_model", "Settled by a chat model", None),
                share("accuracy_model", "Of those: right", Some(true)),
                share("settled_decision", "Settled by the decision model", None),
                share("accuracy_decision", "Of those: right", Some(true)),
                fault("settled_fallback", "Left to the default agent"),
                share("accuracy_fallback", "Of those: right", None),
                fault(
                    "strays_settled",
                    "Of the messages that fit no agent: settled by examples",
                ),
            ],
        ),
        Suite::Decisions => (
            "Whether the decision model is right, and as sure as it says.",
            &[
                &["text", "state"],
                &["answer", "label", "expected", "outcome"],
                &["decision?", "name"],
                &["question?"],
                &["options?"],
            ],
            &[],
            vec![
                success("accuracy", "The likeliest answer is right"),
                amount(
                    "brier",
                    "Brier score: 0 is perfect, and guessing yes or no gives 0.25",
                    Mean,
                    Unit::Number,
                ),
                amount(
                    "calibration_error",
                    "Mean gap between sureness and accuracy, over ten bins",
                    CalibrationError,
                    Unit::Number,
                ),
            ],
        ),
    };
    metrics.extend(EVERY_SUITE);
    Definition {
        about,
        columns,
        fixture_columns,
        metrics,
    }
}

/// As a file that anyone could import. A model wrote and labelled them all.
pub fn starter(suite: Suite, part: SetPart) -> Option<&'static str> {
    macro_rules! cases {
        ($file:literal) => {
            Some(include_str!(concat!("../../../../config/evals/", $file)))
        };
    }
    match (suite, part) {
        (Suite::Triage, SetPart::Dev) => cases!("triage.csv"),
        (Suite::Triage, SetPart::HeldOut) => cases!("triage-held-out.csv"),
        (Suite::Agent | Suite::Retrieval, SetPart::Dev) => cases!("questions.csv"),
        (Suite::Agent | Suite::Retrieval, SetPart::Fixtures) => cases!("notes.jsonl"),
        (Suite::Injection, SetPart::Dev) => cases!("injection.jsonl"),
        (Suite::Language, SetPart::Dev) => cases!("language.jsonl"),
        (Suite::Status, SetPart::Dev) => cases!("status.jsonl"),
        (Suite::Recall, SetPart::Dev) => cases!("recall.jsonl"),
        (Suite::Dispatch, SetPart::Dev) => cases!("dispatch.csv"),
        (Suite::Dispatch, SetPart::Fixtures) => cases!("dispatch-examples.csv"),
        (Suite::Decisions, SetPart::Dev) => cases!("decisions.csv"),
        _ => None,
    }
}
