//! One file or folder for each page.

mod agents;
mod chat;
mod decisions;
mod evals;
mod knowledge;
mod memory;
mod missions;
pub mod parts;
mod providers;
mod routes;
mod runs;
mod secrets;
mod settings;
mod spend;
mod tools;

use icondata_lu::{LuLock, LuPencil, LuPlus, LuSignpost, LuTrash2};
use leptos::prelude::*;
use leptos_router::hooks::{use_params_map, use_query_map};
use waypost_api::{Model, ModelKind, Usd, read_number, read_whole_number};

pub use self::chat::{COMPOSER, ChatPage, NewChatPage};
use crate::api;
use crate::browser::{href, is_admin, path_of};
use crate::components::{Empty, Icon, IconButton, Question, set_title};

#[component]
pub fn NotFound() -> impl IntoView {
    set_title("Not found");
    view! {
        <div class="page">
            <Empty
                icon=LuSignpost
                title="There is nothing here"
                text="The address may be mistyped, or what it named was deleted."
            >
                <a class="button" href=href("/")>
                    "Start a chat"
                </a>
            </Empty>
        </div>
    }
}

pub fn for_admins(page: fn() -> AnyView) -> impl Fn() -> AnyView + Copy {
    move || {
        if is_admin() {
            return page();
        }
        set_title("For admins");
        view! {
            <div class="page">
                <Empty icon=LuLock title="This page is for admins" text="Ask an admin to change how Waypost is set up.">
                    <a class="button" href=href("/")>
                        "Start a chat"
                    </a>
                </Empty>
            </div>
        }
        .into_any()
    }
}

#[component]
fn AddLink(path: &'static str, children: Children) -> impl IntoView {
    view! {
        <a class="button primary" href=href(path)>
            <Icon icon=LuPlus />
            {children()}
        </a>
    }
}

fn path_parameter(name: &'static str) -> Memo<Option<String>> {
    let parameters = use_params_map();
    Memo::new(move |_| {
        parameters
            .read()
            .get(name)
            .filter(|value| !value.is_empty())
    })
}

/// Its part of the address, its label and its content.
type Tab = (&'static str, &'static str, fn() -> AnyView);

/// The page's own address is its name in lower case.
fn tabs(page: &'static str, tabs: Vec<Tab>) -> impl IntoView {
    let (tabs, named) = (StoredValue::new(tabs), path_parameter("tab"));
    let open = Memo::new(move |_| {
        tabs.read_value()
            .iter()
            .position(|(name, ..)| Some(*name) == named.read().as_deref())
            .unwrap_or(0)
    });
    let link = move |(at, (name, label, _)): (usize, Tab)| {
        view! {
            <a
                href=href(&format!("/{}/{name}", page.to_lowercase()))
                aria-current=move || (open.get() == at).then_some("page")
            >
                {label}
            </a>
        }
    };
    view! {
        <nav class="tabs" aria-label=page>
            {tabs.get_value().into_iter().enumerate().map(link).collect_view()}
        </nav>
        {move || {
            let (_, _, content) = tabs.read_value()[open.get()];
            untrack(content)
        }}
    }
}

/// The dialog that the address asks for: `?new`, or the object that the path names. It opens with the object as it
/// is then, so that a later read does not disturb what is being typed.
fn addressed_dialog<T: Clone + Send + Sync + 'static, V: IntoView + 'static>(
    find: impl Fn(&str) -> Option<T> + Send + 'static,
    dialog: impl Fn(Option<T>) -> V + Send + 'static,
) -> impl IntoView {
    let (name, query) = (path_parameter("name"), use_query_map());
    let is_new = Memo::new(move |_| query.read().get("new").is_some());
    move || match (name.get(), is_new.get()) {
        (None, false) => ().into_any(),
        (None, true) => untrack(|| dialog(None)).into_any(),
        (Some(name), _) => untrack(|| {
            find(&name).map_or_else(
                || missing(&name).into_any(),
                |found| dialog(Some(found)).into_any(),
            )
        }),
    }
}

fn missing(name: &str) -> impl IntoView + use<> {
    view! {
        <p class="notice warn" role="alert">
            {format!("Nothing here is named “{name}”.")}
        </p>
    }
}

/// `page` is where its dialog opens, `collection` the API's, and `consequence` what deleting does.
fn edit_and_delete(
    page: &str,
    collection: &str,
    name: &str,
    consequence: impl Fn() -> String + 'static,
) -> AnyView {
    let (edit, title, path) = (
        format!("Edit {name}"),
        format!("Delete {name}?"),
        path_of(collection, name),
    );
    let delete = move |_| Question::new(&title, consequence()).ask_to("Delete", &path);
    view! {
        <a class="icon-button" href=href(&path_of(page, name)) aria-label=edit.clone() title=edit>
            <Icon icon=LuPencil />
        </a>
        <IconButton icon=LuTrash2 label=format!("Delete {name}") press=delete />
    }
    .into_any()
}

/// Reads a form's field, which `name` is in the API.
fn typed_number(name: &str, typed: RwSignal<String>) -> api::Result<serde_json::Value> {
    let number =
        read_number(&typed.read_untracked()).map_err(|why| api::problem(Some(name), why))?;
    Ok(match i64::try_from(number) {
        Ok(whole) if number.is_integer() => whole.into(),
        _ => number.as_f64().into(),
    })
}

/// Reads a whole number from a form's field, which `name` is in the API. An empty field holds none.
fn typed_count<T: TryFrom<u64>>(name: &str, typed: RwSignal<String>) -> api::Result<Option<T>> {
    let typed = typed.read_untracked();
    if typed.trim().is_empty() {
        return Ok(None);
    }
    read_whole_number(&typed)
        .map(Some)
        .map_err(|why| api::problem(Some(name), why))
}

/// From a form's field, which `name` is in the API.
fn typed_usd(name: &str, typed: RwSignal<String>) -> api::Result<Option<Usd>> {
    Usd::from_typed(&typed.read_untracked()).map_err(|why| api::problem(Some(name), why))
}

/// Names in a sentence.
fn quoted(names: &[String]) -> String {
    format!("“{}”", names.join("”, “"))
}

/// Per million tokens.
fn price_text(model: &Model) -> String {
    match (
        model.kind,
        model.input_usd_per_mtok,
        model.output_usd_per_mtok,
    ) {
        (ModelKind::Chat, Some(input), Some(output)) if input.max(output) == Usd::ZERO => {
            "free".to_owned()
        }
        (ModelKind::Chat, Some(input), Some(output)) => format!("{input} in · {output} out"),
        (ModelKind::Embedding | ModelKind::Decision, Some(input), _) => format!("{input} in"),
        _ => "unpriced".to_owned(),
    }
}
