//! The composer's picker: the agent that answers, and a route to use in place of its own.

use icondata_lu::{LuBot, LuChevronDown};
use leptos::prelude::*;
use waypost_api::{Agent, ChatSettings, ModelKind, Route};

use crate::api;
use crate::components::{Choice, Icon, Picker};

#[component]
pub fn Who(
    settings: Signal<ChatSettings>,
    choose: impl Fn(ChatSettings) + Copy + Send + Sync + 'static,
) -> impl IntoView {
    let read =
        api::resource(|| async { Ok((api::list::<Agent>("/agents").await?, api::list::<Route>("/routes").await?)) });
    let known = Memo::new(move |before: Option<&(Vec<Agent>, Vec<Route>)>| {
        read.get().and_then(Result::ok).or_else(|| before.cloned()).unwrap_or_default()
    });
    let agent = Memo::new(move |_| {
        let named = settings.get().agent;
        known.read().0.iter().find(|agent| named.as_ref().map_or(agent.is_default, |name| *name == agent.name)).cloned()
    });
    let choices = Signal::derive(move || {
        let ((agents, routes), now, answering) = (known.get(), settings.get(), agent.get());
        let agents = agents.into_iter().filter(|agent| agent.enabled).map(|agent| Choice {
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
        let usable = routes
            .into_iter()
            .filter(|route| route.enabled && route.kind == ModelKind::Chat && !route.chain.is_empty());
        let others = usable.map(|route| {
            let models: Vec<_> = route.chain.into_iter().map(|entry| entry.model).collect();
            route_choice(Some(route.name), models.join(" → "))
        });
        agents.chain([own]).chain(others).collect::<Vec<_>>()
    });
    view! {
        <Picker label="Who answers" choices pick=choose>
            <Icon icon=LuBot />
            <span>{move || agent.get().map_or("Agent".to_owned(), |agent| agent.name)}</span>
            {move || settings.get().route.map(|route| view! { <span class="tag">{route}</span> })}
            <Icon icon=LuChevronDown />
        </Picker>
    }
}
