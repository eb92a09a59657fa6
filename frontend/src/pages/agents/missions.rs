//! The agent dialog's three fields for missions, folded away while none is set.

use leptos::prelude::*;
use serde_json::{Value, json};
use waypost_api::{Agent, Usd};

use super::allowlist::{Offer, ticks};
use crate::api::{self, Work};
use crate::components::{FieldProblem, SelectField, TextField};
use crate::pages::typed_usd;

#[derive(Clone, Copy)]
pub struct MissionFields {
    review_route: RwSignal<String>,
    budget: RwSignal<String>,
    allowlist: RwSignal<Vec<String>>,
}

impl MissionFields {
    pub fn new(saved: Option<&Agent>) -> Self {
        let (route, budget) = (
            saved.and_then(|agent| agent.review_route.clone()),
            saved.and_then(|agent| agent.budget_usd),
        );
        let [review_route, budget] = [route, budget.map(|budget| budget.0.normalize().to_string())]
            .map(|text| RwSignal::new(text.unwrap_or_default()));
        Self {
            review_route,
            budget,
            allowlist: RwSignal::new(
                saved
                    .map(|agent| agent.approval_allowlist.clone())
                    .unwrap_or_default(),
            ),
        }
    }

    pub fn add_to(self, mut fields: Value) -> api::Result<Value> {
        let budget = typed_usd("budget_usd", self.budget)?;
        if budget.is_some_and(|budget| budget <= Usd::ZERO) {
            return Err(api::problem(
                Some("budget_usd"),
                "A budget is more than zero.",
            ));
        }
        fields["review_route"] =
            json!(Some(self.review_route.get()).filter(|name| !name.is_empty()));
        (fields["budget_usd"], fields["approval_allowlist"]) =
            (json!(budget), json!(self.allowlist.get()));
        Ok(fields)
    }

    /// `writing` are the tools that may write.
    pub fn view(
        self,
        mut routes: Vec<(String, String)>,
        writing: Vec<Offer>,
        work: Work,
    ) -> impl IntoView {
        let Self {
            review_route,
            budget,
            allowlist,
        } = self;
        let is_used = untrack(|| {
            !(review_route.read().is_empty()
                && budget.read().is_empty()
                && allowlist.read().is_empty())
        });
        let hint = match writing.is_empty() {
            true => "No MCP server has a tool that writes.",
            false => {
                "In an admin's missions, these run unasked, unless the decision model objects. Any other call that writes waits for approval."
            }
        };
        routes.insert(0, (String::new(), "The agent's own route".to_owned()));
        view! {
            <details class="folded" open=is_used>
                <summary>"Missions"</summary>
                <div class="stack">
                    <SelectField
                        label="Review route"
                        options=routes
                        value=review_route
                        set=move |name| review_route.set(name)
                    >
                        <FieldProblem work name="review_route" />
                    </SelectField>
                    <TextField
                        label="Budget for a mission, in dollars"
                        name="budget_usd"
                        value=budget
                        work
                        placeholder="1"
                    />
                    <div class="field" role="group" aria-label="Approval allowlist">
                        <span class="label">"Approval allowlist"</span>
                        {ticks(allowlist, writing)}
                        <p class="hint">{hint}</p>
                    </div>
                </div>
            </details>
        }
    }
}
