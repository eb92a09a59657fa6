//! The Tools page: what agents can call and load, a tab for each kind.

mod checks;
mod mcp;
mod mcp_dialog;
mod skills;
mod variables;
mod web;

use icondata_lu::{LuPencil, LuTrash2};
use leptos::prelude::*;

use super::tabs;
use crate::browser::{href, path_of};
use crate::components::{Icon, IconButton, Page, Question};

#[component]
pub fn ToolsPage() -> impl IntoView {
    view! {
        <Page title="Tools" about="What agents can look at and load. In a chat, no tool changes anything.">
            {tabs(
                "Tools",
                vec![
                    ("mcp", "MCP servers", || mcp::ServerCard().into_any()),
                    ("checks", "Checks", || checks::CheckCard().into_any()),
                    ("web", "Web and limits", || web::WebCard().into_any()),
                    ("skills", "Skills", || skills::SkillCard().into_any()),
                ],
            )}
        </Page>
    }
}

/// `collection` is the API's, and `consequence` what deleting does.
fn edit_and_delete(tab: &str, collection: &str, name: &str, consequence: impl Fn() -> String + 'static) -> AnyView {
    let (edit, title, path) = (format!("Edit {name}"), format!("Delete {name}?"), path_of(collection, name));
    let delete = move |_| Question::new(&title, consequence()).ask_to("Delete", &path);
    view! {
        <a class="icon-button" href=href(&path_of(&format!("tools/{tab}"), name)) aria-label=edit.clone() title=edit>
            <Icon icon=LuPencil />
        </a>
        <IconButton icon=LuTrash2 label=format!("Delete {name}") on:click=delete />
    }
    .into_any()
}

fn listed_by(agents: Vec<String>) -> String {
    match agents.is_empty() {
        true => "No agent lists it by name.".to_owned(),
        false => {
            format!("It is listed by {}, which will lose it and gain nothing in its place.", super::quoted(&agents))
        }
    }
}
