//! The files that go with a message: those on their way to the server, those that it has, and their
//! chips.

use icondata_lu::{LuFileText, LuX};
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde_json::json;
use waypost_api::{Attachment, MAX_ATTACHMENTS};
use web_sys::File;

use crate::api::{self, Work};
use crate::components::{Icon, IconButton};
use crate::storage;

/// The files in the composer. Like the draft's text, they are kept until a message has taken them.
#[derive(Clone, Copy)]
pub struct Tray {
    pub attached: RwSignal<Vec<Attachment>>,
    /// The names of the files that are being uploaded.
    pub uploading: RwSignal<Vec<String>>,
    work: Work,
}

impl Tray {
    pub fn new(key: String, work: Work) -> Self {
        let kept = storage::recall(&key).and_then(|kept| serde_json::from_str(&kept).ok());
        let attached = RwSignal::<Vec<Attachment>>::new(kept.unwrap_or_default());
        Effect::new(move || {
            let all = attached.read();
            let stored = if all.is_empty() {
                String::new()
            } else {
                json!(*all).to_string()
            };
            storage::remember(&key, &stored);
        });
        Self {
            attached,
            uploading: RwSignal::default(),
            work,
        }
    }

    pub fn add(self, files: Vec<File>) {
        if files.is_empty() {
            return;
        }
        let count = self.attached.read_untracked().len() + self.uploading.read_untracked().len();
        if count + files.len() > MAX_ATTACHMENTS {
            let message = format!("A message takes at most {MAX_ATTACHMENTS} attachments.");
            return self.work.problem.set(Some(api::problem(None, message)));
        }
        self.work.problem.set(None);
        self.uploading.write().extend(files.iter().map(File::name));
        spawn_local(async move {
            let mut refusals = Vec::new();
            for file in files {
                let name = file.name();
                match api::chats::upload_attachment(file).await {
                    Ok(attachment) => {
                        self.attached.try_update(|all| all.push(attachment));
                    }
                    Err(problem) => refusals.push(problem.message),
                }
                self.uploading.try_update(|all| {
                    if let Some(index) = all.iter().position(|other| *other == name) {
                        all.remove(index);
                    }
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
            let id = attachment.id;
            let label = format!("Remove {}", attachment.name);
            let remove = move |_| self.attached.write().retain(|other| other.id != id);
            view! {
                <span class="attached">
                    <Attached attachment />
                    <IconButton icon=LuX label press=remove />
                </span>
            }
        };
        let uploading = |name| {
            view! {
                <span class="tag working" role="status">
                    <span>{name}</span>
                </span>
            }
        };
        view! {
            <div class="chips">
                <For
                    each=move || self.attached.get()
                    key=|attachment| attachment.id
                    children=attached
                />
                {move || self.uploading.get().into_iter().map(uploading).collect_view()}
            </div>
        }
    }
}

#[component]
pub fn Attached(attachment: Attachment) -> impl IntoView {
    let url = api::chats::attachment_url(attachment.id);
    let name = attachment.name;
    let class = if attachment.is_image {
        "thumbnail"
    } else {
        "tag"
    };
    let preview = if attachment.is_image {
        view! { <img src=url.clone() alt=name.clone() /> }.into_any()
    } else {
        view! {
            <Icon icon=LuFileText />
            <span>{name.clone()}</span>
        }
        .into_any()
    };
    view! {
        <a class=class href=url title=name target="_blank" rel="external">
            {preview}
        </a>
    }
}
