//! The dialog's fields for a provider that runs Claude Code.

use leptos::prelude::*;
use waypost_api::{Worker, WorkerLogin};

use crate::api::{self, Work};
use crate::components::{Check, CodeBlock, FieldProblem, TextField, loaded};

#[derive(Clone, Copy)]
pub struct WorkerForm {
    saved: RwSignal<Worker>,
    program: RwSignal<String>,
    hosts: RwSignal<String>,
    copies: RwSignal<String>,
}

impl WorkerForm {
    pub fn new(saved: Worker) -> Self {
        let program = RwSignal::new(saved.program.clone());
        let hosts = RwSignal::new(saved.allowed_hosts.join("\n"));
        let copies = RwSignal::new(saved.max_concurrent.to_string());
        Self {
            saved: RwSignal::new(saved),
            program,
            hosts,
            copies,
        }
    }

    /// Reads the form. A count that cannot be read is sent as 0, which the server refuses with a
    /// message that names the allowed range.
    pub fn typed(self) -> Worker {
        let allowed_hosts = self
            .hosts
            .get_untracked()
            .split([',', ' ', '\n'])
            .filter(|host| !host.is_empty())
            .map(str::to_owned)
            .collect();
        let max_concurrent =
            waypost_api::read_whole_number(&self.copies.read_untracked()).unwrap_or(0);
        Worker {
            program: self.program.get_untracked(),
            allowed_hosts,
            max_concurrent,
            ..self.saved.get_untracked()
        }
    }
}

#[component]
pub fn WorkerFields(form: WorkerForm, work: Work) -> impl IntoView {
    let WorkerForm {
        saved,
        program,
        hosts,
        copies,
    } = form;
    let command =
        |login: Memo<WorkerLogin>| view! { <CodeBlock language="sh" code=login.get().command /> };
    view! {
        <div class="field">
            <span class="label">"Sign in"</span>
            <p class="hint">
                "Install Claude Code on the server, and run this there as Waypost's user. The \
                 login stays in that folder, and Waypost never reads it."
            </p>
            {loaded(api::resource(api::providers::worker_login), command)}
        </div>
        <TextField label="Program" name="worker.program" value=program work>
            "Its name on the server's PATH, or its whole path."
        </TextField>
        <div class="field">
            <Check
                on=Signal::derive(move || saved.read().sandbox)
                set=move |on| saved.write().sandbox = on
            >
                "Run it in the sandbox"
            </Check>
            <FieldProblem work name="worker.sandbox" />
            <Show when=move || !saved.read().sandbox>
                <p class="notice warn">
                    "Without the sandbox, the program can reach every file and host that the \
                     server can."
                </p>
            </Show>
            <Check
                on=Signal::derive(move || saved.read().shared)
                set=move |on| saved.write().shared = on
            >
                "Let it answer everyone here, and not only me"
            </Check>
            <Show when=move || saved.read().shared>
                <p class="hint">"Check first that your plan's terms allow that."</p>
            </Show>
        </div>
        <TextField
            label="Other hosts that it may reach"
            name="worker.allowed_hosts"
            value=hosts
            work
            rows=2
        />
        <TextField label="Copies at once" name="worker.max_concurrent" value=copies work />
    }
}
