//! Choosing files, and taking those that are dropped or pasted.

use leptos::prelude::*;
use leptos::{ev, html};
use web_sys::{DataTransfer, File, FileList, HtmlInputElement};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Takes {
    One,
    #[default]
    Many,
    Folder,
}

/// A button that opens the browser's chooser. Children are its face.
#[component]
pub fn FileButton(
    label: &'static str,
    chosen: impl Fn(Vec<File>) + 'static,
    #[prop(optional)] takes: Takes,
    #[prop(optional)] accept: &'static str,
    #[prop(default = "button")] class: &'static str,
    #[prop(optional, into)] busy: Signal<bool>,
    children: Children,
) -> impl IntoView {
    let input = NodeRef::<html::Input>::new();
    input.on_load(move |input| input.set_webkitdirectory(takes == Takes::Folder));
    let on_change = move |event: ev::Event| {
        let input = event_target::<HtmlInputElement>(&event);
        let files = listed(input.files());
        // Otherwise choosing the same file again would be no change.
        input.set_value("");
        if !files.is_empty() {
            chosen(files);
        }
    };
    let open = move |_| input.get_untracked().iter().for_each(|input| input.click());
    view! {
        <button
            type="button"
            class=class
            aria-label=label
            title=label
            aria-busy=move || busy.get().to_string()
            on:click=open
        >
            {children()}
        </button>
        <input type="file" accept=accept multiple=takes != Takes::One hidden node_ref=input on:change=on_change />
    }
}

/// The files that an event carries. If there are any, the browser does nothing else with it.
pub fn take_files(event: &web_sys::Event, carried: Option<DataTransfer>) -> Vec<File> {
    let files = listed(carried.and_then(|carried| carried.files()));
    if !files.is_empty() {
        event.prevent_default();
    }
    files
}

/// Lets files, and not dragged text, be dropped.
pub fn allow_file_drop(event: ev::DragEvent) {
    if event
        .data_transfer()
        .is_some_and(|carried| carried.types().includes(&"Files".into(), 0))
    {
        event.prevent_default();
    }
}

/// With the folders above it, if a folder was chosen.
pub fn path_of_file(file: &File) -> String {
    let path = js_sys::Reflect::get(file, &"webkitRelativePath".into())
        .ok()
        .and_then(|path| path.as_string());
    path.filter(|path| !path.is_empty())
        .unwrap_or_else(|| file.name())
}

fn listed(files: Option<FileList>) -> Vec<File> {
    files
        .iter()
        .flat_map(|files| (0..files.length()).filter_map(|at| files.get(at)))
        .collect()
}
