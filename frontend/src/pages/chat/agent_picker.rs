//! The composer's picker: the agent that answers, and a route to use in place of its own.

use icondata_lu::{LuBot, LuChevronDown};
use leptos::prelude::*;
use waypost_api::{AUTO, ChatSettings, Choices, ModelKind};

use crate::components::{Choice, Icon, Picker};

#[component]
pub fn AgentPicker(
    settings: Signal<ChatSettings>,
    known: Memo<Choices>,
    choose: impl Fn(ChatSettings) + Copy + Send + Sync + 'static,
) -> impl IntoView {
    let agent = Memo::new(move |_| {
        let named = settings.get().agent;
        known
            .get()
            .agents
            .into_iter()
            .find(|agent| named.as_ref().is_none_or(|name| *name == agent.name))
    });
    let choices = Signal::derive(move || {
        let Choices { agents, routes } = known.get();
        let current = settings.get();
        let answering = agent.get();
        let auto = Choice {
            value: ChatSettings {
                agent: Some(AUTO.to_owned()),
                ..current.clone()
            },
            group: "Agent".to_owned(),
            chosen: current.agent.as_deref() == Some(AUTO),
            label: "Auto".to_owned(),
            detail: "Waypost chooses the agent from your message".to_owned(),
        };
        let agents = agents.into_iter().map(|agent| Choice {
            value: ChatSettings {
                agent: Some(agent.name.clone()),
                ..current.clone()
            },
            group: "Agent".to_owned(),
            chosen: answering.as_ref() == Some(&agent),
            label: agent.name,
            detail: agent.description,
        });
        let route_choice = |route: Option<String>, detail: String| Choice {
            group: "Route".to_owned(),
            label: route
                .clone()
                .unwrap_or_else(|| "The agent's own".to_owned()),
            detail,
            chosen: current.route == route,
            value: ChatSettings {
                route,
                ..current.clone()
            },
        };
        let own = route_choice(
            None,
            answering
                .as_ref()
                .map(|agent| agent.route.clone())
                .unwrap_or_default(),
        );
        let usable = routes
            .into_iter()
            .filter(|route| route.kind == ModelKind::Chat);
        let others = usable.map(|route| route_choice(Some(route.name), route.models.join(" → ")));
        [auto]
            .into_iter()
            .chain(agents)
            .chain([own])
            .chain(others)
            .collect::<Vec<_>>()
    });
    let name = move || match settings.get().agent.or_else(|| Some(agent.get()?.name)) {
        Some(name) if name == AUTO => "Auto".to_owned(),
        name => name.unwrap_or("Agent".to_owned()),
    };
    view! {
        <Picker label="Who answers" choices pick=choose>
            <Icon icon=LuBot />
            <span>{name}</span>
            {move || settings.get().route.map(|route| view! { <span class="tag">{route}</span> })}
            <Icon icon=LuChevronDown />
        </Picker>
    }
}
