//! Sends files to a source, one after another. One that is refused is listed with its reason, and
//! stops nothing. One whose name is taken waits until the person says whether it replaces the file
//! that is there.

use icondata_lu::LuUpload;
use leptos::prelude::*;
use leptos::task::spawn_local;
use waypost_frontend_logic::text::quoted;
use web_sys::File;

use crate::api::{self, IfExists};
use crate::browser::counted;
use crate::components::{FileButton, Icon, path_of_file};

#[derive(Clone, Copy)]
pub struct Uploads {
    source: StoredValue<String>,
    folder: StoredValue<String>,
    /// The number of files that have yet to be sent.
    left: RwSignal<usize>,
    refusals: RwSignal<Vec<String>>,
    /// The files whose names are taken.
    clashes: RwSignal<Vec<File>, LocalStorage>,
}

impl Uploads {
    pub fn new(source: &str, folder: &str) -> Self {
        Self {
            source: StoredValue::new(source.to_owned()),
            folder: StoredValue::new(folder.to_owned()),
            left: RwSignal::new(0),
            refusals: RwSignal::default(),
            clashes: RwSignal::new_local(Vec::new()),
        }
    }

    pub fn add(self, files: Vec<File>) {
        self.refusals.set(Vec::new());
        self.send(files, IfExists::Refuse);
    }

    fn send(self, files: Vec<File>, if_exists: IfExists) {
        let source = self.source.get_value();
        let folder = self.folder.get_value();
        *self.left.write() += files.len();
        spawn_local(async move {
            for file in files {
                let path = format!("{folder}/{}", path_of_file(&file));
                match api::knowledge::upload_file(&source, &path, file.clone(), if_exists).await {
                    Ok(()) => {}
                    Err(problem) if problem.code == api::CONFLICT => {
                        _ = self.clashes.try_update(|all| all.push(file))
                    }
                    Err(problem) => _ = self.refusals.try_update(|all| all.push(problem.message)),
                }
                self.left.try_update(|left| *left -= 1);
            }
        });
    }

    pub fn button(self) -> impl IntoView {
        view! {
            <FileButton
                label="Upload files"
                chosen=move |files| self.add(files)
                busy=Signal::derive(move || self.left.get() != 0)
            >
                <Icon icon=LuUpload />
                "Upload files"
            </FileButton>
        }
    }

    fn clash_notice(self) -> Option<impl IntoView> {
        let names: Vec<_> = self.clashes.read().iter().map(path_of_file).collect();
        let text = match names.len() {
            0 => return None,
            1 => format!(
                "There is already another file {}. Replacing it deletes the earlier one.",
                quoted(&names)
            ),
            _ => format!(
                "There are already other files {}. Replacing them deletes the earlier ones.",
                quoted(&names)
            ),
        };
        let replace = move |_| {
            let files = std::mem::take(&mut *self.clashes.write());
            self.send(files, IfExists::Replace);
        };
        Some(view! {
            <div class="notice warn clashes" role="alert">
                <p>{text}</p>
                <button type="button" class="button" on:click=move |_| self.clashes.set(Vec::new())>
                    "Skip"
                </button>
                <button type="button" class="button danger" on:click=replace>
                    "Replace"
                </button>
            </div>
        })
    }

    pub fn report(self) -> impl IntoView {
        let progress = move || {
            let left = self.left.get();
            let text = format!("{} to go…", counted(left, "file"));
            (left > 0).then(|| view! { <p class="hint" role="status">{text}</p> })
        };
        let refusal = |message: String| view! { <p class="problem" role="alert">{message}</p> };
        view! {
            {move || self.clash_notice()}
            {progress}
            {move || self.refusals.get().into_iter().map(refusal).collect_view()}
        }
    }
}
