//! What triage saved on one message: the price of the simple answer's tokens on the main route, less all that was paid.

use uuid::Uuid;
use waypost_api::{Purpose, Run, Status, Step, Tier, TriageSaving, Usd};
use waypost_core::error::Result;
use waypost_core::usage::Usage;
use waypost_store::auth::RunReader;

use super::Agents;

impl Agents {
    /// The main route must not have been asked yet.
    pub(super) async fn count_saving(
        &self,
        owner: Uuid,
        run: Uuid,
        main_route: &str,
        is_answered: bool,
    ) -> Result<()> {
        let mut saving = TriageSaving {
            messages: 1,
            simple: is_answered.into(),
            ..TriageSaving::default()
        };
        for step in self.runs.get(RunReader::owner(owner), run).await?.steps {
            let saved = match step.purpose {
                Purpose::Answer if is_answered && step.status == Status::Done => {
                    let avoided = self.price_on(main_route, &step).await?;
                    avoided
                        .zip(step.cost_usd)
                        .map(|(avoided, paid)| avoided.0 - paid.0)
                }
                Purpose::Answer | Purpose::Classify => step.cost_usd.map(|paid| -paid.0),
                _ => continue,
            };
            saving.saved_usd.0 += saved.unwrap_or_default();
            saving.unpriced_steps += i64::from(saved.is_none());
            if step.purpose == Purpose::Classify {
                saving.classifier_usd.0 += step.cost_usd.unwrap_or_default().0;
            }
        }
        Ok(waypost_ledger::add_saving(&self.pool, owner, &saving).await?)
    }

    /// A simple answer that is asked for again on the main route has avoided nothing.
    pub async fn take_back_saving(
        &self,
        owner: Uuid,
        replaced: &Run,
        main_route: &str,
    ) -> Result<()> {
        let is_counted = replaced.tier == Some(Tier::Simple) && replaced.status == Status::Done;
        let Some(step) = replaced
            .last_step()
            .filter(|step| is_counted && step.cost_usd.is_some())
        else {
            return Ok(());
        };
        let saved_usd = Usd(-self.price_on(main_route, step).await?.unwrap_or_default().0);
        Ok(waypost_ledger::add_saving(
            &self.pool,
            owner,
            &TriageSaving {
                saved_usd,
                ..TriageSaving::default()
            },
        )
        .await?)
    }

    async fn price_on(&self, route: &str, step: &Step) -> Result<Option<Usd>> {
        let model = self.gateway.first_model(route, None).await?;
        Ok(model
            .zip(Usage::of(step))
            .and_then(|(model, usage)| waypost_ledger::Prices::of(&model, usage).cost(usage)))
    }
}
