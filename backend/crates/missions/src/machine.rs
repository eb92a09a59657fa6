//! What a mission does next, and what each event makes of it. Pure.

use serde::{Deserialize, Serialize};
use waypost_api::MissionStatus::{self, Cancelled, Done, Failed, Paused, Running, Waiting};
use waypost_api::{PlanPart, Reference, Usd};
use waypost_core::field::excerpt;
use waypost_runs::Allowance;
use waypost_text::words::folded;

use super::replies::{self, Finding};

const MAX_REWORKS: u32 = 3;
const MAX_FAILURES: u32 = 3;
/// A budget cannot count these, so a person is asked after this many.
const UNPRICED_STEPS: i64 = 40;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct State {
    pub status: MissionStatus,
    pub reason: Option<String>,
    pub phase: Phase,
    /// Grows with each reply that is taken.
    pub stage: i32,
    pub plan: Vec<PlanPart>,
    pub report: Option<String>,
    /// All that its tools have shown.
    pub read: Vec<Reference>,
    pub awaits_release: bool,
    pub failures: u32,
    reworks: u32,
    /// In the form in which two are the same.
    findings: Vec<String>,
    /// How many unpriced steps there were when a person last let it go on.
    unpriced_seen: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Phase {
    #[default]
    Plan,
    /// With the reply that was no plan, and why.
    Repair(String, String),
    Work(usize),
    Review,
    Report,
}

/// From the ledger.
#[derive(Debug, Clone, Copy)]
pub struct Spend {
    pub budget: Usd,
    pub spent: Usd,
    pub unpriced: i64,
}

#[derive(Debug, Clone)]
pub enum Event {
    /// The stage's last words, and what it read.
    Replied(String, Vec<Reference>),
    Failed(String),
    /// The stage has a call that needs a person's leave.
    Asked,
    Answered,
    /// For this reason, until a person resumes it.
    Held(String),
    Killed,
    Released,
    Resumed(Spend),
    Cancelled,
    /// It can never go on.
    Lost(String),
}

impl State {
    /// What the next stage may spend. An error is the event that must happen in its place.
    pub fn allowance(
        &self,
        Spend {
            budget,
            spent,
            unpriced,
        }: Spend,
    ) -> Result<Allowance, Event> {
        let allowance = Allowance {
            usd: Usd(budget.0 - spent.0),
            unpriced_steps: self.unpriced_seen + UNPRICED_STEPS - unpriced,
        };
        match allowance.is_reached(Usd::ZERO, 0) {
            false => Ok(allowance),
            true if spent >= budget => Err(Event::Held(format!(
                "It has spent {spent} of its budget of {budget}. Raise that to go on."
            ))),
            true => Err(Event::Held(format!(
                "It has made {UNPRICED_STEPS} unpriced steps, which its budget cannot count. Resuming allows as many again."
            ))),
        }
    }

    /// A reply that comes after a pause is still taken, so that it is not paid for again.
    pub fn apply(&mut self, event: Event) {
        match (event, self.status) {
            (_, Done | Failed | Cancelled) => {}
            (Event::Replied(text, read), _) => self.take(&text, read),
            (Event::Failed(why), Running) => self.fail(&why),
            (Event::Asked, Running) => {
                (self.status, self.reason, self.failures) = (
                    Waiting,
                    Some("A call that writes needs your approval.".to_owned()),
                    0,
                )
            }
            (Event::Answered, Waiting) => self.set(Running, None),
            (Event::Held(why), _) => self.hold(why),
            (Event::Killed, Running | Waiting) => {
                self.hold(
                    "The kill switch is engaged. It goes on when that is released.".to_owned(),
                );
                self.awaits_release = true;
            }
            (Event::Released, Paused) if self.awaits_release => self.set(Running, None),
            (Event::Resumed(spend), Paused) => {
                (self.failures, self.reworks, self.unpriced_seen) = (0, 0, spend.unpriced);
                self.set(Running, None);
            }
            (Event::Cancelled, _) => self.set(Cancelled, None),
            (Event::Lost(why), _) => self.set(Failed, Some(why)),
            _ => {}
        }
    }

    pub fn label(&self) -> String {
        match &self.phase {
            Phase::Plan => "Plan".to_owned(),
            Phase::Repair(..) => "Repair of the plan".to_owned(),
            Phase::Work(at) => {
                format!(
                    "{} {}",
                    if self.plan[*at].findings.is_empty() {
                        "Part"
                    } else {
                        "Rework of part"
                    },
                    at + 1
                )
            }
            Phase::Review => "Review".to_owned(),
            Phase::Report => "Report".to_owned(),
        }
    }

    fn take(&mut self, text: &str, read: Vec<Reference>) {
        let failures = std::mem::take(&mut self.failures);
        self.stage += 1;
        for one in read {
            self.read.extend((!self.read.contains(&one)).then_some(one));
        }
        match self.phase.clone() {
            Phase::Plan | Phase::Repair(..) => self.take_plan(text),
            Phase::Work(at) => {
                self.plan[at] = PlanPart {
                    title: self.plan[at].title.clone(),
                    done: true,
                    result: Some(text.to_owned()),
                    findings: Vec::new(),
                };
                self.go_on();
            }
            Phase::Review => match replies::findings(text, self.plan.len()) {
                Ok(none) if none.is_empty() => self.phase = Phase::Report,
                Ok(findings) => self.rework(findings),
                Err(why) => {
                    self.failures = failures;
                    self.fail(&format!("The review could not be read. {why}"));
                }
            },
            Phase::Report => {
                self.report = Some(waypost_agents::with_citations_checked(text, &self.read));
                self.set(Done, None);
            }
        }
    }

    fn take_plan(&mut self, text: &str) {
        match replies::plan(text) {
            Ok(titles) => {
                self.plan = titles
                    .into_iter()
                    .map(|title| PlanPart {
                        title,
                        ..PlanPart::default()
                    })
                    .collect();
                self.go_on();
            }
            Err(why) if self.phase == Phase::Plan => {
                self.phase = Phase::Repair(text.to_owned(), why)
            }
            Err(why) => {
                self.phase = Phase::Plan;
                self.hold(format!(
                    "The plan could not be parsed, even after a request to repair it. {why}"
                ));
            }
        }
    }

    /// To the first part that is not done. After the last, code checks the citations before any model reviews.
    fn go_on(&mut self) {
        if let Some(at) = self.plan.iter().position(|part| !part.done) {
            self.phase = Phase::Work(at);
            return;
        }
        let unread = self.plan.iter().enumerate().flat_map(|(part, done)| {
            let cited = waypost_agents::unread_citations(
                done.result.as_deref().unwrap_or_default(),
                &self.read,
            );
            cited.into_iter().map(move |source| Finding {
                part,
                problem: format!("It cites “{source}”, which was not read."),
            })
        });
        match unread.collect::<Vec<_>>() {
            none if none.is_empty() => self.phase = Phase::Review,
            findings => self.rework(findings),
        }
    }

    fn rework(&mut self, findings: Vec<Finding>) {
        let comparable = |Finding { part, problem }: &Finding| {
            let words = folded(problem)
                .split(|c: char| !c.is_alphanumeric())
                .filter(|word| !word.is_empty())
                .collect::<Vec<_>>()
                .join(" ");
            format!("{part} {words}")
        };
        let repeated = findings
            .iter()
            .find(|finding| self.findings.contains(&comparable(finding)));
        self.reworks += 1;
        if let Some(Finding { part, problem }) = repeated {
            self.hold(format!(
                "The same finding came twice, on part {}: {problem}",
                part + 1
            ));
        } else if self.reworks > MAX_REWORKS {
            self.hold(format!(
                "The review still finds faults after {MAX_REWORKS} rounds of rework."
            ));
        }
        self.findings.extend(findings.iter().map(comparable));
        for Finding { part, problem } in findings {
            self.plan[part].done = false;
            self.plan[part].findings.push(problem);
        }
        self.go_on();
    }

    fn fail(&mut self, why: &str) {
        self.failures += 1;
        if self.failures >= MAX_FAILURES {
            self.hold(format!(
                "It failed {MAX_FAILURES} times in a row. The last: {}",
                excerpt(why, 1000)
            ));
        }
    }

    fn hold(&mut self, why: String) {
        self.set(Paused, Some(why));
    }

    fn set(&mut self, status: MissionStatus, reason: Option<String>) {
        (self.status, self.reason, self.awaits_release) = (status, reason, false);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn replied(text: &str) -> Event {
        Event::Replied(text.to_owned(), Vec::new())
    }

    fn spend(cents: i64, unpriced: i64) -> Spend {
        Spend {
            budget: Usd(1.into()),
            spent: Usd(rust_decimal::Decimal::new(cents, 2)),
            unpriced,
        }
    }

    /// Whatever a stage can end in. Each reply is one that some phase takes, and nonsense to the others.
    fn outcome() -> impl Strategy<Value = Event> {
        let finding = |(part, word): (usize, u16)| {
            replied(&format!(
                r#"{{"findings": [{{"part": {part}, "problem": "fault {word}"}}]}}"#
            ))
        };
        prop_oneof![
            3 => (0..12_usize).prop_map(|parts| replied(&serde_json::json!({"parts": vec!["Look"; parts]}).to_string())),
            8 => (1..4_usize, any::<u16>()).prop_map(finding),
            1 => (0..10_usize, 0..2_u16).prop_map(finding),
            1 => Just(replied(r#"{"findings": []}"#)),
            1 => any::<u8>().prop_map(|file| replied(&format!("## Sources\n- notes/{file}.md"))),
            1 => Just(Event::Failed("down".to_owned())),
        ]
    }

    fn any_event() -> impl Strategy<Value = Event> {
        let others = [
            Event::Asked,
            Event::Answered,
            Event::Held(String::new()),
            Event::Killed,
            Event::Released,
            Event::Resumed(spend(0, 7)),
        ];
        prop_oneof![60 => outcome(), 40 => proptest::sample::select(others.to_vec()), 1 => Just(Event::Cancelled)]
    }

    proptest! {
        /// From any state that events can reach, whatever the models then say, and even with no budget to stop it.
        #[test]
        fn left_alone_it_ends_or_waits_for_a_person(before in prop::collection::vec(any_event(), 0..60), after in prop::collection::vec(outcome(), 1..40)) {
            // Two plans, and five rounds of eight parts and a review, each of which may fail twice first.
            const MOST_STAGES: usize = (2 + 5 * 9 + 1) * 3;
            let mut state = State::default();
            for event in before {
                let was = state.clone();
                state.apply(event);
                prop_assert!(!was.status.has_ended() || state == was);
                prop_assert_eq!(state.reason.is_some(), matches!(state.status, Waiting | Paused));
                prop_assert_eq!(state.report.is_some(), state.status == Done);
            }
            for event in after.into_iter().cycle().take(MOST_STAGES) {
                if state.status == Running {
                    state.apply(event);
                }
            }
            prop_assert_ne!(state.status, Running);
        }

        /// As the runner and a run do: the machine is asked before each stage, and its allowance before each step.
        #[test]
        fn no_step_starts_once_the_budget_is_reached(stages in prop::collection::vec((prop::collection::vec(prop::option::of(0..9_i64), 1..9), any_event()), 1..80)) {
            let (mut state, mut cents, mut unpriced, mut seen) = (State::default(), 0, 0, 0);
            for (steps, event) in stages {
                match state.allowance(spend(cents, unpriced)) {
                    Err(held) => {
                        prop_assert!(cents >= 100 || unpriced - seen >= UNPRICED_STEPS);
                        state.apply(held);
                        prop_assert_ne!(state.status, Running);
                    }
                    Ok(allowance) => {
                        let before = (cents, unpriced);
                        for cost in steps {
                            if !allowance.is_reached(spend(cents - before.0, 0).spent, unpriced - before.1) {
                                prop_assert!(cents < 100 && unpriced - seen < UNPRICED_STEPS);
                                (cents, unpriced) = (cents + cost.unwrap_or(0), unpriced + i64::from(cost.is_none()));
                            }
                        }
                    }
                }
                let resumes = matches!(event, Event::Resumed(_)) && state.status == Paused;
                seen = if resumes { unpriced } else { seen };
                state.apply(if resumes { Event::Resumed(spend(cents, unpriced)) } else { event });
            }
        }
    }

    #[test]
    fn each_bound_pauses_with_its_reason() {
        let (plan, failed) = (r#"{"parts": ["Look"]}"#, || {
            Event::Failed("Down.".to_owned())
        });
        let finds =
            |problem: &str| format!(r#"{{"findings": [{{"part": 1, "problem": "{problem}"}}]}}"#);
        let reviews = |problems: &[&str]| {
            [replied(plan)]
                .into_iter()
                .chain(
                    problems
                        .iter()
                        .flat_map(|problem| [replied("Done"), replied(&finds(problem))]),
                )
                .collect()
        };
        let cites = || replied("## Sources\n- notes/a.md");
        for (events, reason) in [
            (
                vec![replied("Sure!"), replied("Sure!")],
                "The plan could not be parsed",
            ),
            (
                vec![
                    failed(),
                    failed(),
                    replied(plan),
                    failed(),
                    failed(),
                    failed(),
                ],
                "3 times in a row. The last: Down.",
            ),
            (
                vec![
                    replied(plan),
                    replied("Done"),
                    replied("Fine"),
                    failed(),
                    replied("Fine"),
                ],
                "The review could not be read",
            ),
            (
                reviews(&["Too short.", "too  SHORT"]),
                "The same finding came twice, on part 1",
            ),
            (reviews(&["a", "b", "c", "d"]), "after 3 rounds"),
            (
                vec![replied(plan), cites(), cites()],
                "twice, on part 1: It cites “notes/a.md”",
            ),
        ] {
            let mut state = State::default();
            for event in events {
                assert_eq!(state.status, Running, "{reason}");
                state.apply(event);
            }
            assert!(
                state.status == Paused
                    && state
                        .reason
                        .as_ref()
                        .is_some_and(|why| why.contains(reason)),
                "{state:?}"
            );
        }
    }
}
