//! What `/status` and `/cost` say, as Markdown. Nothing here sends a request to a provider.

use chrono::Utc;
use waypost_api::{
    AUTO, Agent, BuiltInTool, CLASSIFY_ROUTE, Chat, Resolved, RunKind, Scope, SpendWindow,
    total_text,
};
use waypost_core::error::Result;
use waypost_core::field::excerpt;
use waypost_store::auth::Caller;

use super::Chats;

impl Chats {
    pub(super) async fn status_report(&self, by: &Caller, chat: &Chat) -> Result<String> {
        let switch = self.runs.kill_switch().await?;
        let switch = match switch.engaged_by.zip(switch.engaged_at) {
            Some((who, at)) => format!(
                "engaged by {}, {}",
                plain(&who),
                at.format("%Y-%m-%d %H:%M UTC")
            ),
            None => "released".to_owned(),
        };
        let named = chat.agent.as_deref().filter(|name| *name != AUTO);
        let agent = self
            .agents
            .list()
            .await?
            .into_iter()
            .find(|agent| named.is_none_or(|name| name == agent.name));
        let who = chat
            .agent
            .as_deref()
            .or(agent.as_ref().map(|agent| &*agent.name))
            .unwrap_or_default();
        let mut lines = vec![
            format!("- **Kill switch:** {switch}"),
            format!(
                "- **Runs under way:** {}",
                self.runs.count_going(by.sees_only()).await?
            ),
            format!("- **Agent:** {}", plain(who)),
        ];
        for route in agent.iter().flat_map(|agent| routes_of(chat, agent)) {
            let entries: Vec<_> = self
                .gateway
                .resolve(route, None, None)
                .await?
                .iter()
                .map(|entry| standing(entry, self.gateway.is_asleep(&entry.provider)))
                .collect();
            let entries = if entries.is_empty() {
                "no model to try".to_owned()
            } else {
                entries.join("; ")
            };
            lines.push(format!("- **Route {}:** {entries}", plain(route)));
        }
        // A member sees no more than this agent could tell them.
        if by.may(Scope::Admin)
            || agent.is_some_and(|agent| agent.may_call(BuiltInTool::Status.as_str()))
        {
            for reading in self.tools.readings().await? {
                let state = if reading.ok { "" } else { "FAILED. " };
                lines.push(format!(
                    "- **{}:** {state}{}",
                    plain(&reading.check),
                    plain(&reading.text)
                ));
            }
        }
        Ok(lines.join("\n"))
    }

    pub(super) async fn cost_report(&self, by: &Caller, chat: &Chat) -> Result<String> {
        let (spend, whose, limit) = match by.sees_only() {
            Some(own) => (
                waypost_ledger::own_spend(&self.pool, own, by.cap_usd, Utc::now()).await?,
                "your own",
                "cap",
            ),
            None => (
                waypost_ledger::spend(&self.pool, Utc::now()).await?,
                "everyone's",
                "budget",
            ),
        };
        let against = |window: SpendWindow| {
            let relation = if window.over { "over" } else { "of" };
            let limit = window
                .limit_usd
                .map(|amount| format!(", {relation} a {limit} of {amount}"))
                .unwrap_or_default();
            total_text(Some(window.spend_usd), window.unpriced_steps) + &limit
        };
        let (spent, unpriced) = waypost_runs::cost_of_chat(&self.pool, chat.id).await?;
        Ok(format!(
            "- **Today:** {}\n- **This month:** {}\n- **This chat:** {}\n\nDays and months are UTC, and their spend is {whose}.",
            against(spend.day),
            against(spend.month),
            total_text(Some(spent), unpriced)
        ))
    }
}

fn routes_of<'a>(chat: &'a Chat, agent: &'a Agent) -> Vec<&'a str> {
    match (&chat.route, &agent.simple_route) {
        (Some(chosen), _) => vec![chosen],
        (None, Some(simple)) => vec![&agent.route, simple, CLASSIFY_ROUTE],
        (None, None) => vec![&agent.route],
    }
}

fn standing(entry: &Resolved, is_asleep: bool) -> String {
    let state = match entry {
        _ if is_asleep => "was unreachable a moment ago",
        Resolved { failing: true, .. } => "is failing",
        Resolved {
            cooling_until: Some(_),
            ..
        } => "has just failed",
        Resolved {
            has_history: false, ..
        } => "has not been asked yet",
        _ => "has been answering",
    };
    format!(
        "{} via {} {state}",
        plain(&entry.model),
        plain(&entry.provider)
    )
}

/// Such as “2 answers, 1 call”.
pub(super) fn runs_text(kinds: &[RunKind]) -> String {
    let name = |kind: &RunKind| match kind {
        RunKind::Turn => "answer",
        RunKind::Call => "API call",
        _ => "other run",
    };
    let counted = ["answer", "API call", "other run"]
        .into_iter()
        .filter_map(|what| {
            let count = kinds.iter().filter(|kind| name(kind) == what).count();
            (count > 0).then(|| format!("{count} {what}{}", if count == 1 { "" } else { "s" }))
        });
    counted.collect::<Vec<_>>().join(", ")
}

/// One line in which nothing has a meaning in Markdown.
pub fn plain(text: &str) -> String {
    let escaped = |c: char| {
        "\\`*_[]<>~|&$"
            .contains(c)
            .then_some('\\')
            .into_iter()
            .chain([c])
    };
    excerpt(text, 1000).chars().flat_map(escaped).collect()
}
