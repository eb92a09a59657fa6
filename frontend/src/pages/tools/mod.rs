//! The Tools page: what agents can call and load, a tab for each kind.

mod checks;
mod mcp;
mod mcp_dialog;
mod skills;
mod variables;
mod web;

use leptos::prelude::*;

use super::tabs;
use crate::components::Page;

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

fn listed_by(agents: Vec<String>) -> String {
    match agents.is_empty() {
        true => "No agent lists it by name.".to_owned(),
        false => {
            format!(
                "It is listed by {}, which will lose it and gain nothing in its place.",
                super::quoted(&agents)
            )
        }
    }
}
