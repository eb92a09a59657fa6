//! Sends files to a source, one after another. One that is refused is listed with its reason, and stops nothing.
//! One whose name is taken waits until the person says whether it replaces the file that is there.

use icondata_lu::LuUpload;
use leptos::prelude::*;
use leptos::task::spawn_local;
use web_sys::File;

use crate::api;
use crate::browser::{counted, encode, path_of};
use crate::components::{FileButton, Icon, path_of_file};
use crate::pages::quoted;

#[derive(Clone, Copy)]
pub struct Uploads {
    /// The endpoint, up to a file's name.
    to: StoredValue<String>,
    left: RwSignal<usize>,
    refusals: RwSignal<Vec<String>>,
    /// The files whose names are taken.
    clashes: RwSignal<Vec<File>, LocalStorage>,
}

impl Uploads {
    pub fn new(source: &str, folder: &str) -> Self {
        let to = format!(
            "{}/files?path={}/",
            path_of("sources", source),
            encode(folder)
        );
        Self {
            to: StoredValue::new(to),
            left: RwSignal::new(0),
            refusals: RwSignal::default(),
            clashes: RwSignal::new_local(Vec::new()),
        }
    }

    pub fn add(self, files: Vec<File>) {
        self.refusals.set(Vec::new());
        self.send(files, false);
    }

    fn send(self, files: Vec<File>, replace: bool) {
        let to = self.to.get_value();
        *self.left.write() += files.len();
        spawn_local(async move {
            for file in files {
                let path = format!("{to}{}&replace={replace}", encode(&path_of_file(&file)));
                match api::put_file(&path, file.clone()).await {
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
            self.send(files, true);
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
        let left = move || {
            Some(self.left.get())
                .filter(|left| *left > 0)
                .map(|left| format!("{} to go…", counted(left, "file")))
        };
        view! {
            {move || self.clash_notice()}
            {move || {
                left()
                    .map(|left| {
                        view! {
                            <p class="hint" role="status">
                                {left}
                            </p>
                        }
                    })
            }}
            {move || {
                self.refusals
                    .get()
                    .into_iter()
                    .map(|why| {
                        view! {
                            <p class="problem" role="alert">
                                {why}
                            </p>
                        }
                    })
                    .collect_view()
            }}
        }
    }
}
