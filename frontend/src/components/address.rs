//! Reads the page's address, and shows the dialog or the refusal that it leads to.

use icondata_lu::{LuLock, LuPencil, LuPlus, LuSignpost, LuTrash2};
use leptos::prelude::*;
use leptos_router::hooks::{use_params_map, use_query_map};

use super::{Empty, Icon, IconButton, Question, set_title};
use crate::api;
use crate::browser::{href, is_admin, path_of};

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
                <Empty
                    icon=LuLock
                    title="This page is for admins"
                    text="Ask an admin to change how Waypost is set up."
                >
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
pub fn AddLink(path: &'static str, children: Children) -> impl IntoView {
    view! {
        <a class="button primary" href=href(path)>
            <Icon icon=LuPlus />
            {children()}
        </a>
    }
}

pub fn path_parameter(name: &'static str) -> Memo<Option<String>> {
    let parameters = use_params_map();
    Memo::new(move |_| {
        parameters
            .read()
            .get(name)
            .filter(|value| !value.is_empty())
    })
}

/// Follows a parameter of the query string. A missing one is empty.
pub fn query_parameter(name: &'static str) -> Memo<String> {
    let parameters = use_query_map();
    Memo::new(move |_| parameters.read().get(name).unwrap_or_default())
}

/// Shows the dialog that the address asks for: `?new`, or the object that the path names. It opens
/// with the object as it is then, so that a later read does not disturb what is being typed.
pub fn addressed_dialog<T: Clone + Send + Sync + 'static, V: IntoView + 'static>(
    find: impl Fn(&str) -> Option<T> + Send + 'static,
    dialog: impl Fn(Option<T>) -> V + Send + 'static,
) -> impl IntoView {
    let name = path_parameter("name");
    let query = use_query_map();
    let is_new = Memo::new(move |_| query.read().get("new").is_some());
    move || {
        let name = name.get();
        let is_new = is_new.get();
        untrack(|| match name {
            Some(name) => match find(&name) {
                Some(found) => dialog(Some(found)).into_any(),
                None => missing(&name).into_any(),
            },
            None if is_new => dialog(None).into_any(),
            None => ().into_any(),
        })
    }
}

pub fn missing(name: &str) -> impl IntoView + use<> {
    view! {
        <p class="notice warn" role="alert">
            {format!("Nothing here is named “{name}”.")}
        </p>
    }
}

/// Shows the buttons that edit and delete a named object. Its dialog opens under `page`, and
/// `consequence` says what deleting it does.
pub fn edit_and_delete(
    page: &str,
    name: &str,
    delete: fn(&str) -> api::Reply<()>,
    consequence: impl Fn() -> String + 'static,
) -> AnyView {
    let edit = format!("Edit {name}");
    let own_name = name.to_owned();
    let delete = move |_| {
        let name = own_name.clone();
        let question = Question::new(format!("Delete {name}?"), consequence());
        question.confirm("Delete", move || delete(&name));
    };
    view! {
        <a class="icon-button" href=href(&path_of(page, name)) aria-label=edit.clone() title=edit>
            <Icon icon=LuPencil />
        </a>
        <IconButton icon=LuTrash2 label=format!("Delete {name}") press=delete />
    }
    .into_any()
}
