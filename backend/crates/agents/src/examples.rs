//! The examples that dispatch learns from: each agent's own, which count for everyone, and each member's corrections.

use uuid::Uuid;
use waypost_api::{Agent, Correction, Scope};
use waypost_core::error::{Error, Result};
use waypost_core::field::excerpt;
use waypost_store::auth::Caller;
use waypost_store::db;
use waypost_text::words;

use super::{Agents, profiles};

const KEPT_CHARS: usize = 1000;
/// For each member. Past it, the oldest goes.
const MAX_CORRECTIONS: i64 = 1000;

pub(super) struct Example {
    /// Its place in the list of agents.
    pub agent: usize,
    pub text: String,
}

impl Agents {
    /// Keeps the message as an example of this agent, and of no other: an admin's for everyone, a member's for them.
    pub async fn learn(&self, by: &Caller, agent: &str, message: &str) -> Result<()> {
        let (text, same) = (excerpt(message, KEPT_CHARS), comparable(message));
        let mut own = self.corrections(by.id).await?;
        own.retain(|correction| comparable(&correction.text) == same);
        let outdated: Vec<_> = own.into_iter().map(|correction| correction.id).collect();
        sqlx::query!("DELETE FROM corrections WHERE id = ANY($1)", &outdated)
            .execute(&self.pool)
            .await?;
        if !by.may(Scope::Admin) {
            return self.add_correction(by.id, agent, &text).await;
        }
        let mut tx = db::configure(&self.pool, &by.actor()).await?;
        for saved in profiles::all(&mut tx).await? {
            let mut examples = saved.examples.clone();
            examples.retain(|example| comparable(example) != same);
            examples.extend((saved.name == agent).then(|| text.clone()));
            if examples != saved.examples {
                profiles::save(
                    &mut tx,
                    Some(&saved.name.clone()),
                    Agent { examples, ..saved },
                )
                .await?;
            }
        }
        Ok(tx.commit().await?)
    }

    /// Newest first.
    pub async fn corrections(&self, owner: Uuid) -> Result<Vec<Correction>> {
        let all = sqlx::query_as!(
            Correction,
            "SELECT id, agent, text, created_at FROM corrections WHERE owner_id = $1 ORDER BY id DESC",
            owner
        );
        Ok(all.fetch_all(&self.pool).await?)
    }

    pub async fn remove_correction(&self, owner: Uuid, id: Uuid) -> Result<()> {
        let removed = sqlx::query!(
            "DELETE FROM corrections WHERE id = $1 AND owner_id = $2 RETURNING id",
            id,
            owner
        );
        removed
            .fetch_optional(&self.pool)
            .await?
            .map(drop)
            .ok_or_else(|| Error::not_found("correction", id))
    }

    /// Oldest first. A person's correction takes the place of an agent's example with the same words.
    pub(super) async fn examples_for(
        &self,
        by: Option<&Caller>,
        agents: &[Agent],
    ) -> Result<Vec<Example>> {
        let own = if let Some(by) = by {
            self.corrections(by.id).await?
        } else {
            Vec::new()
        };
        let own = own
            .into_iter()
            .rev()
            .filter_map(|Correction { agent, text, .. }| {
                Some(Example {
                    agent: agents.iter().position(|enabled| enabled.name == agent)?,
                    text,
                })
            });
        let own: Vec<_> = own.collect();
        let corrected: std::collections::HashSet<_> = own
            .iter()
            .map(|example| comparable(&example.text))
            .collect();
        let shared = agents
            .iter()
            .enumerate()
            .flat_map(|(agent, Agent { examples, .. })| {
                examples.iter().map(move |text| Example {
                    agent,
                    text: text.clone(),
                })
            });
        let shared = shared.filter(|example| {
            !example.text.is_empty() && !corrected.contains(&comparable(&example.text))
        });
        Ok(shared.chain(own).collect())
    }

    async fn add_correction(&self, owner: Uuid, agent: &str, text: &str) -> Result<()> {
        sqlx::query!(
            "WITH oldest AS (DELETE FROM corrections WHERE id IN (
                                 SELECT id FROM corrections WHERE owner_id = $2 ORDER BY id DESC OFFSET $5))
             INSERT INTO corrections (id, owner_id, agent, text) SELECT $1, $2, name, $4 FROM agents WHERE name = $3",
            Uuid::now_v7(),
            owner,
            agent,
            text,
            MAX_CORRECTIONS - 1
        )
        .execute(&self.pool)
        .await?;
        Ok(())
    }
}

/// The form in which two messages are the same.
pub(super) fn comparable(message: &str) -> String {
    words::folded(&excerpt(message, KEPT_CHARS))
}
