//! A mission's state machine: what it does next, and what each event makes of it. It does no IO.
//!
//! A mission plans, works on each part of its plan, has the results reviewed, and reports. A review
//! can send parts back for rework. Each reply that moves it on completes one stage.

use serde::{Deserialize, Serialize};
use waypost_api::MissionStatus::{self, Cancelled, Done, Failed, Paused, Running, Waiting};
use waypost_api::{PlanPart, Reference, Usd};
use waypost_core::field::excerpt;
use waypost_runs::Allowance;
use waypost_text::words::fold_name;

use crate::replies::{Finding, parse_findings, parse_plan};

const MAX_REWORKS: u32 = 3;
const MAX_FAILURES: u32 = 3;
/// A budget cannot count unpriced steps, so a person is asked after this many.
const MAX_UNPRICED_STEPS: i64 = 40;
const MAX_ERROR_CHARS: usize = 1000;

/// It is stored as JSON, so the names of its fields and of the phases must not change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct State {
    pub status: MissionStatus,
    /// Why the mission is waiting, paused or failed.
    pub reason: Option<String>,
    pub phase: Phase,
    /// The number of the current stage. It grows with each reply.
    pub stage: i32,
    pub plan: Vec<PlanPart>,
    pub report: Option<String>,
    /// Everything that the mission's tools have read.
    pub read: Vec<Reference>,
    /// Whether the kill switch paused the mission, so that releasing the switch resumes it.
    pub awaits_release: bool,
    /// How many runs in a row have failed.
    pub failures: u32,
    reworks: u32,
    /// The fingerprints of all findings so far.
    findings: Vec<String>,
    /// How many unpriced steps there were when a person last resumed the mission.
    unpriced_seen: i64,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    #[default]
    Plan,
    /// A second try at the plan. It holds the reply that was no plan, and what was wrong with it.
    Repair(String, String),
    /// Work on the part with this index.
    Work(usize),
    Review,
    Report,
}

/// A mission's budget, and what the ledger has counted against it.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Spend {
    pub budget: Usd,
    pub spent: Usd,
    pub unpriced: i64,
}

#[derive(Debug, Clone)]
pub(crate) enum Event {
    /// The stage is over, with this final reply and these sources read.
    Replied {
        text: String,
        read: Vec<Reference>,
    },
    /// A run failed with this error, and the stage may be tried again.
    RunFailed(String),
    /// The stage has a tool call that needs a person's approval.
    ApprovalRequested,
    ApprovalsAnswered,
    /// The mission is paused for this reason, until a person resumes it.
    Paused(String),
    Resumed(Spend),
    KillSwitchEngaged,
    KillSwitchReleased,
    Cancelled,
    /// The mission can never go on, for this reason.
    Abandoned(String),
}

/// Whether a mission's budget has room for another run.
pub(crate) enum BudgetCheck {
    /// The next run may spend this much.
    Allowed(Allowance),
    /// Nothing is left, so the mission must pause for this reason.
    Exhausted(String),
}

impl State {
    pub fn check_budget(&self, spend: Spend) -> BudgetCheck {
        let Spend { budget, spent, .. } = spend;
        if spent >= budget {
            return BudgetCheck::Exhausted(format!(
                "It has spent {spent} of its budget of {budget}. Raise that to go on."
            ));
        }
        let unpriced_steps = self.unpriced_seen + MAX_UNPRICED_STEPS - spend.unpriced;
        if unpriced_steps <= 0 {
            return BudgetCheck::Exhausted(format!(
                "It has made {MAX_UNPRICED_STEPS} unpriced steps, which its budget cannot count. \
                 Resuming allows as many again."
            ));
        }
        BudgetCheck::Allowed(Allowance {
            usd: Usd(budget.0 - spent.0),
            unpriced_steps,
        })
    }

    /// Applies an event. One that does not fit the mission's status changes nothing.
    pub fn apply(&mut self, event: Event) {
        let status = self.status;
        if status.has_ended() {
            return;
        }
        match event {
            // Even a reply that comes after a pause is accepted, so that it is not paid for again.
            Event::Replied { text, read } => self.accept_reply(&text, read),
            Event::RunFailed(error) if status == Running => self.count_failure(&error),
            Event::ApprovalRequested if status == Running => {
                self.status = Waiting;
                self.reason = Some("A call that writes needs your approval.".to_owned());
                self.failures = 0;
            }
            Event::ApprovalsAnswered if status == Waiting => self.set_status(Running, None),
            Event::Paused(reason) => self.pause(reason),
            Event::Resumed(spend) if status == Paused => {
                self.failures = 0;
                self.reworks = 0;
                self.unpriced_seen = spend.unpriced;
                self.set_status(Running, None);
            }
            Event::KillSwitchEngaged if matches!(status, Running | Waiting) => {
                let reason = "The kill switch is engaged. It goes on when that is released.";
                self.pause(reason.to_owned());
                self.awaits_release = true;
            }
            Event::KillSwitchReleased if status == Paused && self.awaits_release => {
                self.set_status(Running, None)
            }
            Event::Cancelled => self.set_status(Cancelled, None),
            Event::Abandoned(reason) => self.set_status(Failed, Some(reason)),
            _ => {}
        }
    }

    /// Names the current stage for a person.
    pub fn label(&self) -> String {
        match self.phase {
            Phase::Plan => "Plan".to_owned(),
            Phase::Repair(..) => "Repair of the plan".to_owned(),
            Phase::Work(index) if self.plan[index].findings.is_empty() => {
                format!("Part {}", index + 1)
            }
            Phase::Work(index) => format!("Rework of part {}", index + 1),
            Phase::Review => "Review".to_owned(),
            Phase::Report => "Report".to_owned(),
        }
    }

    fn accept_reply(&mut self, text: &str, read: Vec<Reference>) {
        let earlier_failures = std::mem::take(&mut self.failures);
        self.stage += 1;
        for source in read {
            if !self.read.contains(&source) {
                self.read.push(source);
            }
        }

        match self.phase {
            Phase::Plan | Phase::Repair(..) => self.accept_plan(text),
            Phase::Work(index) => {
                let part = &mut self.plan[index];
                part.done = true;
                part.result = Some(text.to_owned());
                part.findings.clear();
                self.advance();
            }
            Phase::Review => match parse_findings(text, self.plan.len()) {
                Ok(findings) if findings.is_empty() => self.phase = Phase::Report,
                Ok(findings) => self.rework(findings),
                Err(problem) => {
                    self.failures = earlier_failures;
                    self.count_failure(&format!("The review could not be read. {problem}"));
                }
            },
            Phase::Report => {
                self.report = Some(waypost_agents::with_citations_checked(text, &self.read));
                self.set_status(Done, None);
            }
        }
    }

    fn accept_plan(&mut self, text: &str) {
        match parse_plan(text) {
            Ok(titles) => {
                let new_part = |title| PlanPart {
                    title,
                    ..PlanPart::default()
                };
                self.plan = titles.into_iter().map(new_part).collect();
                self.advance();
            }
            Err(problem) if self.phase == Phase::Plan => {
                self.phase = Phase::Repair(text.to_owned(), problem);
            }
            Err(problem) => {
                self.phase = Phase::Plan;
                self.pause(format!(
                    "The plan could not be parsed, even after a request to repair it. {problem}"
                ));
            }
        }
    }

    /// Moves on to the first part that is not done. After the last part, code checks the citations
    /// before any model reviews.
    fn advance(&mut self) {
        if let Some(index) = self.plan.iter().position(|part| !part.done) {
            self.phase = Phase::Work(index);
            return;
        }
        let findings = self.false_citations();
        if findings.is_empty() {
            self.phase = Phase::Review;
        } else {
            self.rework(findings);
        }
    }

    fn false_citations(&self) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (index, part) in self.plan.iter().enumerate() {
            let result = part.result.as_deref().unwrap_or_default();
            for source in waypost_agents::unread_citations(result, &self.read) {
                findings.push(Finding {
                    part: index,
                    problem: format!("It cites “{source}”, which was not read."),
                });
            }
        }
        findings
    }

    /// Sends parts back to be done again. It also pauses the mission if rework is not helping.
    fn rework(&mut self, findings: Vec<Finding>) {
        self.reworks += 1;
        let repeated = findings
            .iter()
            .find(|finding| self.findings.contains(&fingerprint(finding)));
        if let Some(Finding { part, problem }) = repeated {
            let number = part + 1;
            self.pause(format!(
                "The same finding came twice, on part {number}: {problem}"
            ));
        } else if self.reworks > MAX_REWORKS {
            self.pause(format!(
                "The review still finds faults after {MAX_REWORKS} rounds of rework."
            ));
        }

        for finding in findings {
            self.findings.push(fingerprint(&finding));
            let part = &mut self.plan[finding.part];
            part.done = false;
            part.findings.push(finding.problem);
        }
        self.advance();
    }

    fn count_failure(&mut self, error: &str) {
        self.failures += 1;
        if self.failures >= MAX_FAILURES {
            let error = excerpt(error, MAX_ERROR_CHARS);
            self.pause(format!(
                "It failed {MAX_FAILURES} times in a row. The last: {error}"
            ));
        }
    }

    fn pause(&mut self, reason: String) {
        self.set_status(Paused, Some(reason));
    }

    fn set_status(&mut self, status: MissionStatus, reason: Option<String>) {
        self.status = status;
        self.reason = reason;
        self.awaits_release = false;
    }
}

/// Returns a form of the finding that ignores case, spacing and punctuation.
fn fingerprint(finding: &Finding) -> String {
    let problem = fold_name(&finding.problem);
    let words: Vec<_> = problem
        .split(|c: char| !c.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    format!("{} {}", finding.part, words.join(" "))
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn replied(text: &str) -> Event {
        Event::Replied {
            text: text.to_owned(),
            read: Vec::new(),
        }
    }

    fn planned(parts: usize) -> Event {
        replied(&json!({"parts": vec!["Look"; parts]}).to_string())
    }

    fn found(part: usize, problem: &str) -> Event {
        replied(&json!({"findings": [{"part": part, "problem": problem}]}).to_string())
    }

    fn failed() -> Event {
        Event::RunFailed("Down.".to_owned())
    }

    /// The budget is one dollar.
    fn spend(cents: i64, unpriced: i64) -> Spend {
        Spend {
            budget: Usd(1.into()),
            spent: Usd(rust_decimal::Decimal::new(cents, 2)),
            unpriced,
        }
    }

    /// Generates whatever a stage can end in. Each reply suits one phase, and is nonsense to the
    /// others.
    fn outcome() -> impl Strategy<Value = Event> {
        let finding = |(part, word): (usize, u16)| found(part, &format!("fault {word}"));
        let citation = |file: u8| replied(&format!("## Sources\n- notes/{file}.md"));
        prop_oneof![
            3 => (0..12_usize).prop_map(planned),
            8 => (1..4_usize, any::<u16>()).prop_map(finding),
            1 => (0..10_usize, 0..2_u16).prop_map(finding),
            1 => Just(replied(r#"{"findings": []}"#)),
            1 => any::<u8>().prop_map(citation),
            1 => Just(failed()),
        ]
    }

    fn any_event() -> impl Strategy<Value = Event> {
        let others = vec![
            Event::ApprovalRequested,
            Event::ApprovalsAnswered,
            Event::Paused(String::new()),
            Event::KillSwitchEngaged,
            Event::KillSwitchReleased,
            Event::Resumed(spend(0, 7)),
        ];
        prop_oneof![
            60 => outcome(),
            40 => proptest::sample::select(others),
            1 => Just(Event::Cancelled),
        ]
    }

    /// Generates the cost of each step of a run in cents, or `None` for an unpriced step.
    fn step_costs() -> impl Strategy<Value = Vec<Option<i64>>> {
        vec(prop::option::of(0..9_i64), 1..9)
    }

    proptest! {
        /// This holds from any state that events can reach, whatever the models then say, and even
        /// with no budget to stop the mission.
        #[test]
        fn left_alone_it_ends_or_waits_for_a_person(
            before in vec(any_event(), 0..60),
            after in vec(outcome(), 1..40),
        ) {
            // There are at most two plans, five rounds of eight parts and a review, and a report.
            // Each of them may fail twice first.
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

        /// Like the runner, this asks the machine before each stage. Like a run, it asks the
        /// allowance before each step.
        #[test]
        fn no_step_starts_once_the_budget_is_reached(
            stages in vec((step_costs(), any_event()), 1..80),
        ) {
            let mut state = State::default();
            let mut cents = 0;
            let mut unpriced = 0;
            let mut seen = 0;
            for (costs, mut event) in stages {
                match state.check_budget(spend(cents, unpriced)) {
                    BudgetCheck::Exhausted(reason) => {
                        prop_assert!(cents >= 100 || unpriced - seen >= MAX_UNPRICED_STEPS);
                        state.apply(Event::Paused(reason));
                        prop_assert_ne!(state.status, Running);
                    }
                    BudgetCheck::Allowed(allowance) => {
                        let cents_before = cents;
                        let unpriced_before = unpriced;
                        for cost in costs {
                            let run = spend(cents - cents_before, unpriced - unpriced_before);
                            if allowance.is_reached(run.spent, run.unpriced) {
                                continue;
                            }
                            prop_assert!(cents < 100 && unpriced - seen < MAX_UNPRICED_STEPS);
                            match cost {
                                Some(cost) => cents += cost,
                                None => unpriced += 1,
                            }
                        }
                    }
                }
                if matches!(event, Event::Resumed(_)) && state.status == Paused {
                    seen = unpriced;
                    event = Event::Resumed(spend(cents, unpriced));
                }
                state.apply(event);
            }
        }
    }

    /// Asserts that the last of the events, and none before it, pauses a new mission.
    fn assert_pauses(events: Vec<Event>, reason: &str) {
        let mut state = State::default();
        for event in events {
            assert_eq!(state.status, Running, "{reason}");
            state.apply(event);
        }
        assert_eq!(state.status, Paused, "{state:?}");
        let actual = state.reason.as_deref().unwrap_or_default();
        assert!(actual.contains(reason), "{state:?}");
    }

    /// Returns the events of a mission with one part, whose reviews find these problems in turn.
    fn reviews(problems: &[&str]) -> Vec<Event> {
        let mut events = vec![planned(1)];
        for problem in problems {
            events.push(replied("Done"));
            events.push(found(1, problem));
        }
        events
    }

    #[test]
    fn each_bound_pauses_with_its_reason() {
        let cites = || replied("## Sources\n- notes/a.md");
        assert_pauses(
            vec![replied("Sure!"), replied("Sure!")],
            "The plan could not be parsed",
        );
        assert_pauses(
            vec![failed(), failed(), planned(1), failed(), failed(), failed()],
            "3 times in a row. The last: Down.",
        );
        assert_pauses(
            vec![
                planned(1),
                replied("Done"),
                replied("Fine"),
                failed(),
                replied("Fine"),
            ],
            "The review could not be read",
        );
        assert_pauses(
            reviews(&["Too short.", "too  SHORT"]),
            "The same finding came twice, on part 1",
        );
        assert_pauses(reviews(&["a", "b", "c", "d"]), "after 3 rounds");
        assert_pauses(
            vec![planned(1), cites(), cites()],
            "twice, on part 1: It cites “notes/a.md”",
        );
    }
}
