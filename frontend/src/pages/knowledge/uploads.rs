//! Sends files to a source, one after another. One that is refused is listed with its reason, and stops nothing.

use std::collections::VecDeque;

use icondata_lu::LuUpload;
use leptos::prelude::*;
use leptos::task::spawn_local;
use web_sys::File;

use crate::api;
use crate::browser::{counted, encode, path_of};
use crate::components::{FileButton, Icon, path_of_file};

#[derive(Clone, Copy)]
pub struct Uploads {
    /// The endpoint, up to a file's name.
    to: StoredValue<String>,
    left: RwSignal<usize>,
    refusals: RwSignal<Vec<String>>,
}

impl Uploads {
    pub fn new(source: &str, folder: &str) -> Self {
        let to = format!("{}/files?path={}/", path_of("sources", source), encode(folder));
        Self { to: StoredValue::new(to), left: RwSignal::new(0), refusals: RwSignal::default() }
    }

    pub fn add(self, files: Vec<File>) {
        let (to, mut files) = (self.to.get_value(), VecDeque::from(files));
        self.refusals.set(Vec::new());
        *self.left.write() += files.len();
        spawn_local(async move {
            while let Some(file) = files.pop_front() {
                if let Err(problem) = api::put_file(&format!("{to}{}", encode(&path_of_file(&file))), file).await {
                    self.refusals.try_update(|all| all.push(problem.message));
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

    pub fn report(self) -> impl IntoView {
        let left = move || {
            Some(self.left.get()).filter(|left| *left > 0).map(|left| format!("{} to go…", counted(left, "file")))
        };
        view! {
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
