//! The MCP servers, each with its state and the tools that reach a chat.

use icondata_lu::LuPlug;
use leptos::prelude::*;
use serde_json::json;
use waypost_api::{Agent, McpServer};

use super::listed_by;
use super::mcp_dialog::{ServerDialog, command_line};
use crate::api::{self, Work};
use crate::browser::path_of;
use crate::components::{Empty, FormProblem, Switch, each, loaded};
use crate::pages::{AddLink, addressed_dialog, edit_and_delete};

#[component]
pub fn ServerCard() -> impl IntoView {
    let (data, work) = (
        api::resource(|| async {
            Ok((
                api::list("/mcp-servers").await?,
                api::list("/agents").await?,
            ))
        }),
        Work::default(),
    );
    api::keep_fresh(move || data.refetch());
    let list = move |data: Memo<(Vec<McpServer>, Vec<Agent>)>| {
        let row = move |server: Memo<McpServer>| {
            let name = server.get().settings.name;
            let (path, prefix) = (path_of("mcp-servers", &name), format!("{name}__"));
            let enable = move |enabled| {
                let path = path.clone();
                work.run(async move { api::patch(&path, &json!({ "enabled": enabled })).await });
            };
            let consequence = move || {
                let agents = data
                    .get_untracked()
                    .1
                    .into_iter()
                    .filter(|agent| agent.tools.iter().any(|tool| tool.starts_with(&prefix)));
                listed_by(agents.map(|agent| agent.name).collect())
            };
            view! {
                <li>
                    <div>{move || about(server.get())}</div>
                    <div class="actions">
                        <Switch
                            label=format!("{name} is enabled")
                            on=Signal::derive(move || server.read().settings.enabled)
                            set=enable
                        />
                        {edit_and_delete("tools/mcp", "mcp-servers", &name, consequence)}
                    </div>
                </li>
            }
        };
        let empty = || {
            view! { <Empty icon=LuPlug title="No MCP servers yet" text="Connect one to let agents look into another system." /> }
        };
        let find = move |name: &str| {
            data.get()
                .0
                .into_iter()
                .find(|server| server.settings.name == name)
        };
        view! {
            {addressed_dialog(find, |saved| view! { <ServerDialog saved /> })}
            <Show when=move || !data.read().0.is_empty() fallback=empty>
                <ul class="rows">{each(move || data.get().0, |server| server.settings.name.clone(), row)}</ul>
            </Show>
        }
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"MCP servers"</h2>
                    <p class="muted">"A tool reaches a chat only after you have marked it read-only."</p>
                </div>
                <AddLink path="/tools/mcp?new">"Add a server"</AddLink>
            </header>
            <FormProblem work />
            {loaded(data, list)}
        </section>
    }
}

fn about(
    McpServer {
        settings,
        tools,
        connected,
        error,
    }: McpServer,
) -> impl IntoView {
    let (class, state) = match (settings.enabled, connected) {
        (false, _) => ("badge", "disabled"),
        (true, true) => ("badge good", "connected"),
        (true, false) => ("badge bad", "not connected"),
    };
    view! {
        <p class="row wrap">
            <strong>{settings.name.clone()}</strong>
            <span class=class>{state}</span>
            <span class="hint">
                {format!("{} of {} tools marked read-only", settings.read_only.len(), tools.len())}
            </span>
        </p>
        <p class="hint mono">{settings.url.clone().unwrap_or_else(|| command_line(&settings))}</p>
        {error.filter(|_| settings.enabled).map(|error| view! { <p class="problem">{error}</p> })}
    }
}
