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

/// A button that opens the browser's file chooser. Its children are what the button shows.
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
        let files = to_vec(input.files());
        // Clearing the input lets the same file be chosen again.
        input.set_value("");
        if !files.is_empty() {
            chosen(files);
        }
    };
    let open = move |_| {
        if let Some(input) = input.get_untracked() {
            input.click();
        }
    };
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
        <input
            type="file"
            accept=accept
            multiple=takes != Takes::One
            hidden
            node_ref=input
            on:change=on_change
        />
    }
}

/// Returns the files that an event carries. If there are any, the event's default is prevented.
pub fn take_files(event: &web_sys::Event, transfer: Option<DataTransfer>) -> Vec<File> {
    let files = to_vec(transfer.and_then(|transfer| transfer.files()));
    if !files.is_empty() {
        event.prevent_default();
    }
    files
}

/// Lets files, and not dragged text, be dropped.
pub fn allow_file_drop(event: ev::DragEvent) {
    if event
        .data_transfer()
        .is_some_and(|transfer| transfer.types().includes(&"Files".into(), 0))
    {
        event.prevent_default();
    }
}

/// Returns a file's name, with the folders above it if a whole folder was chosen.
pub fn path_of_file(file: &File) -> String {
    let path = js_sys::Reflect::get(file, &"webkitRelativePath".into())
        .ok()
        .and_then(|path| path.as_string());
    path.filter(|path| !path.is_empty())
        .unwrap_or_else(|| file.name())
}

fn to_vec(files: Option<FileList>) -> Vec<File> {
    let Some(files) = files else {
        return Vec::new();
    };
    (0..files.length())
        .filter_map(|index| files.get(index))
        .collect()
}
