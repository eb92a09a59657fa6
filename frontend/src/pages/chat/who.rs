//! The composer's picker: the agent that answers, and a route to use in place of its own.

use icondata_lu::{LuBot, LuChevronDown};
use leptos::prelude::*;
use waypost_api::{ChatSettings, Choices, ModelKind};

use crate::api;
use crate::components::{Choice, Icon, Picker};

#[component]
pub fn Who(
    settings: Signal<ChatSettings>,
    choose: impl Fn(ChatSettings) + Copy + Send + Sync + 'static,
) -> impl IntoView {
    let read = api::resource(|| api::get::<Choices>("/choices"));
    let known = Memo::new(move |before: Option<&Choices>| {
        read.get().and_then(Result::ok).or_else(|| before.cloned()).unwrap_or_default()
    });
    let agent = Memo::new(move |_| {
        let named = settings.get().agent;
        known.get().agents.into_iter().find(|agent| named.as_ref().is_none_or(|name| *name == agent.name))
    });
    let choices = Signal::derive(move || {
        let (Choices { agents, routes }, now, answering) = (known.get(), settings.get(), agent.get());
        let agents = agents.into_iter().map(|agent| Choice {
            value: ChatSettings { agent: Some(agent.name.clone()), ..now.clone() },
            group: "Agent".to_owned(),
            chosen: answering.as_ref() == Some(&agent),
            label: agent.name,
            detail: agent.description,
        });
        let route_choice = |route: Option<String>, detail: String| Choice {
            group: "Route".to_owned(),
            label: route.clone().unwrap_or_else(|| "The agent's own".to_owned()),
            detail,
            chosen: now.route == route,
            value: ChatSettings { route, ..now.clone() },
        };
        let own = route_choice(None, answering.as_ref().map(|agent| agent.route.clone()).unwrap_or_default());
        let usable = routes.into_iter().filter(|route| route.kind == ModelKind::Chat);
        let others = usable.map(|route| route_choice(Some(route.name), route.models.join(" → ")));
        agents.chain([own]).chain(others).collect::<Vec<_>>()
    });
    view! {
        <Picker label="Who answers" choices pick=choose>
            <Icon icon=LuBot />
            <span>
                {move || settings.get().agent.or_else(|| Some(agent.get()?.name)).unwrap_or("Agent".to_owned())}
            </span>
            {move || settings.get().route.map(|route| view! { <span class="tag">{route}</span> })}
            <Icon icon=LuChevronDown />
        </Picker>
    }
}
