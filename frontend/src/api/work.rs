//! A write in progress, and how the last one went, for the form or button that began it.

use leptos::prelude::*;
use leptos::task::spawn_local;
use waypost_api::Problem;

use super::Result;

#[derive(Clone, Copy, Default)]
pub struct Work {
    pub busy: RwSignal<bool>,
    pub problem: RwSignal<Option<Problem>>,
}

impl Work {
    /// Does nothing while earlier work is going on. The work outlives the view, so it must read no signal after a wait.
    pub fn run(self, work: impl Future<Output = Result<()>> + 'static) {
        if self.busy.get_untracked() {
            return;
        }
        self.busy.set(true);
        self.problem.set(None);
        spawn_local(async move {
            let outcome = work.await;
            self.busy.try_set(false);
            self.problem.try_set(outcome.err());
        });
    }

    /// The message, if the problem is in this field or in a part of it.
    pub fn problem_in(self, field: &str) -> Option<String> {
        let problem = self.problem.get()?;
        let rest = problem.field.as_ref()?.strip_prefix(field)?;
        (rest.is_empty() || rest.starts_with(['[', '.'])).then_some(problem.message)
    }
}
