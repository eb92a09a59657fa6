//! Cleans an agent as someone sent it, and checks it against the routes that exist.

use waypost_api::{AUTO, Agent, ModelKind, Route, Usd};
use waypost_core::error::{Error, Result};
use waypost_core::field;

const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_OVERLAY_CHARS: usize = 100_000;
const MAX_LIST_ITEMS: usize = 1000;
const MAX_ITEM_CHARS: usize = 4000;

pub(crate) fn validate_agent(mut agent: Agent, routes: &[Route]) -> Result<Agent> {
    agent.name = field::name(&agent.name, &[AUTO])?;
    agent.description = field::text("description", &agent.description, MAX_DESCRIPTION_CHARS)?;
    agent.prompt_overlay = field::text("prompt_overlay", &agent.prompt_overlay, MAX_OVERLAY_CHARS)?;

    agent.route = chat_route("route", &agent.route, routes)?;
    if let Some(route) = &mut agent.simple_route {
        *route = chat_route("simple_route", route, routes)?;
    }
    if let Some(route) = &mut agent.review_route {
        *route = chat_route("review_route", route, routes)?;
    }

    clean_list("skills", &mut agent.skills)?;
    clean_list("tools", &mut agent.tools)?;
    clean_list("examples", &mut agent.examples)?;
    clean_list("approval_allowlist", &mut agent.approval_allowlist)?;
    agent.examples.retain(|example| !example.is_empty());

    if agent.budget_usd.is_some_and(|budget| budget < Usd::ZERO) {
        return Err(Error::invalid("budget_usd", "A budget cannot be negative."));
    }
    Ok(agent)
}

fn chat_route(field_name: &'static str, route: &str, routes: &[Route]) -> Result<String> {
    waypost_gateway::route_of_kind(routes, route, ModelKind::Chat)
        .map_err(|error| error.at(field_name))
}

fn clean_list(field_name: &'static str, list: &mut [String]) -> Result<()> {
    if list.len() > MAX_LIST_ITEMS {
        let message = format!("“{field_name}” holds at most {MAX_LIST_ITEMS} items.");
        return Err(Error::invalid(field_name, message));
    }
    for (index, item) in list.iter_mut().enumerate() {
        *item = field::text(&format!("{field_name}[{index}]"), item, MAX_ITEM_CHARS)?;
    }
    Ok(())
}
