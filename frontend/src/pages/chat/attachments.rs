//! The files that go with a message: those on their way to the server, those that it has, and their chips.

use icondata_lu::{LuFileText, LuX};
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde_json::json;
use waypost_api::{Attachment, MAX_ATTACHMENTS};
use web_sys::File;

use crate::api::{self, Work};
use crate::browser::encode;
use crate::components::{Icon, IconButton};
use crate::storage;

/// Kept like the draft's text, until a message has taken them.
#[derive(Clone, Copy)]
pub struct Tray {
    pub attached: RwSignal<Vec<Attachment>>,
    /// By name.
    pub arriving: RwSignal<Vec<String>>,
    work: Work,
}

impl Tray {
    pub fn new(key: String, work: Work) -> Self {
        let kept = storage::recall(&key).and_then(|kept| serde_json::from_str(&kept).ok());
        let attached = RwSignal::<Vec<Attachment>>::new(kept.unwrap_or_default());
        Effect::new(move || {
            let all = attached.read();
            storage::remember(
                &key,
                &if all.is_empty() {
                    String::new()
                } else {
                    json!(*all).to_string()
                },
            );
        });
        Self {
            attached,
            arriving: RwSignal::default(),
            work,
        }
    }

    pub fn add(self, files: Vec<File>) {
        if files.is_empty() {
            return;
        } else if self.attached.read_untracked().len()
            + self.arriving.read_untracked().len()
            + files.len()
            > MAX_ATTACHMENTS
        {
            let message = format!("A message takes at most {MAX_ATTACHMENTS} attachments.");
            return self.work.problem.set(Some(api::problem(None, message)));
        }
        self.work.problem.set(None);
        self.arriving.write().extend(files.iter().map(File::name));
        spawn_local(async move {
            let mut refusals = Vec::new();
            for file in files {
                let name = file.name();
                match api::upload(&format!("/attachments?name={}", encode(&name)), file).await {
                    Ok(attachment) => _ = self.attached.try_update(|all| all.push(attachment)),
                    Err(problem) => refusals.push(problem.message),
                }
                self.arriving.try_update(|all| {
                    all.iter()
                        .position(|other| *other == name)
                        .map(|at| all.remove(at))
                });
            }
            if !refusals.is_empty() {
                self.work
                    .problem
                    .try_set(Some(api::problem(None, refusals.join(" "))));
            }
        });
    }

    pub fn view(self) -> impl IntoView {
        let attached = move |attachment: Attachment| {
            let (id, label) = (attachment.id, format!("Remove {}", attachment.name));
            view! {
                <span class="attached">
                    <Attached attachment />
                    <IconButton icon=LuX label press=move |_| self.attached.write().retain(|other| other.id != id) />
                </span>
            }
        };
        let arriving = |name| {
            view! {
                <span class="tag working" role="status">
                    <span>{name}</span>
                </span>
            }
        };
        view! {
            <div class="chips">
                <For each=move || self.attached.get() key=|attachment| attachment.id children=attached />
                {move || self.arriving.get().into_iter().map(arriving).collect_view()}
            </div>
        }
    }
}

#[component]
pub fn Attached(attachment: Attachment) -> impl IntoView {
    let (url, name) = (
        api::url(&format!("/attachments/{}", attachment.id)),
        attachment.name,
    );
    let (class, face) = match attachment.is_image {
        true => (
            "thumbnail",
            view! { <img src=url.clone() alt=name.clone() /> }.into_any(),
        ),
        false => (
            "tag",
            view! {
                <Icon icon=LuFileText />
                <span>{name.clone()}</span>
            }
            .into_any(),
        ),
    };
    view! {
        <a class=class href=url title=name target="_blank" rel="external">
            {face}
        </a>
    }
}
