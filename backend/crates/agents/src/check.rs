//! Cleans an agent as someone sent it, and checks it against the routes that exist.

use waypost_api::{AUTO, Agent, ModelKind, Route, Usd};
use waypost_core::error::{Error, Result};
use waypost_core::field;

const MAX_DESCRIPTION_CHARS: usize = 1000;
const MAX_OVERLAY_CHARS: usize = 100_000;
const MAX_LIST_ITEMS: usize = 1000;
const MAX_ITEM_CHARS: usize = 4000;

pub fn checked(mut agent: Agent, routes: &[Route]) -> Result<Agent> {
    agent.name = field::name(&agent.name, &[AUTO])?;
    agent.description = field::text("description", &agent.description, MAX_DESCRIPTION_CHARS)?;
    agent.prompt_overlay = field::text("prompt_overlay", &agent.prompt_overlay, MAX_OVERLAY_CHARS)?;
    for (name, route) in [
        ("route", Some(&mut agent.route)),
        ("simple_route", agent.simple_route.as_mut()),
        ("review_route", agent.review_route.as_mut()),
    ] {
        if let Some(route) = route {
            *route = waypost_gateway::route_of_kind(routes, route, ModelKind::Chat)
                .map_err(|error| error.at(name))?;
        }
    }
    for (name, list) in [
        ("skills", &mut agent.skills),
        ("tools", &mut agent.tools),
        ("examples", &mut agent.examples),
        ("approval_allowlist", &mut agent.approval_allowlist),
    ] {
        if list.len() > MAX_LIST_ITEMS {
            return Err(Error::invalid(
                name,
                format!("“{name}” holds at most {MAX_LIST_ITEMS} items."),
            ));
        }
        for (at, item) in list.iter_mut().enumerate() {
            *item = field::text(&format!("{name}[{at}]"), item, MAX_ITEM_CHARS)?;
        }
    }
    agent.examples.retain(|example| !example.is_empty());
    if agent.budget_usd.is_some_and(|budget| budget < Usd::ZERO) {
        return Err(Error::invalid("budget_usd", "A budget cannot be negative."));
    }
    Ok(agent)
}
