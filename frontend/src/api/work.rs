//! The state of a write, for the form or button that began it.

use leptos::prelude::*;
use leptos::task::spawn_local;
use waypost_api::Problem;
use waypost_frontend_logic::problem::is_in_field;

use super::Result;

/// Says whether a write is under way, and why the last one failed.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub busy: RwSignal<bool>,
    pub problem: RwSignal<Option<Problem>>,
}

impl Work {
    /// Starts `task`, unless an earlier one is still running.
    ///
    /// The task outlives the view. After an `await` the view's signals may be gone, so the task
    /// must use only their `try_` methods there.
    pub fn run(self, task: impl Future<Output = Result<()>> + 'static) {
        if self.busy.get_untracked() {
            return;
        }
        self.busy.set(true);
        self.problem.set(None);
        spawn_local(async move {
            let result = task.await;
            self.busy.try_set(false);
            self.problem.try_set(result.err());
        });
    }

    /// Returns the problem's message, if the problem is in `field` or in a part of it.
    pub fn problem_in(self, field: &str) -> Option<String> {
        let problem = self.problem.get()?;
        is_in_field(&problem, field).then_some(problem.message)
    }
}
