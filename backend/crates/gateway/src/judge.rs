//! Quick judgments by a small model, which may live on a machine that is off or cold. Someone is waiting who can do
//! without, so nothing is tried twice and all has a deadline.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use waypost_api::{Provider, Purpose, Reason};
use waypost_core::prompt::Prompt;
use waypost_runs::{EarlyEnd, Run};

use super::{Gateway, Request, presets};

/// How long a provider that gave no sign of life is passed over without a look.
const ASLEEP_FOR: Duration = Duration::from_secs(30);

#[derive(Clone, Copy)]
pub struct Patience {
    /// For each provider to show that it is awake.
    pub awake: Duration,
    /// For the whole reply, from all entries together.
    pub reply: Duration,
}

/// What was learnt about providers, by their base URL.
#[derive(Default)]
pub(super) struct Habits {
    asleep_since: Mutex<HashMap<String, Instant>>,
    /// With the model's id. No catalogue says which refuse a temperature, so each is asked once.
    fixed_temperature: Mutex<HashSet<(String, String)>>,
}

impl Gateway {
    /// The text of one reply, at temperature 0 where the model allows one.
    pub async fn judge(
        &self,
        run: &Run,
        route: &str,
        purpose: Purpose,
        prompt: &Prompt,
        patience: Patience,
    ) -> Result<String, EarlyEnd> {
        let (catalog, mut steady) = (self.catalog.get(), prompt.clone());
        steady.options.temperature = Some(0.0);
        let (mut asking, plan) = self
            .prepare(&catalog, run, route, purpose, Request::Prompt(prompt))
            .await?;
        let mut left = patience.reply;
        for entry in &plan {
            run.require_going()?;
            let awake = match run.has_failed_on(&entry.provider.name, &entry.model.id) {
                true => Err("it has already failed for this message.".to_owned()),
                false => {
                    run.unless_halted(self.require_awake(entry.provider, patience.awake))
                        .await?
                }
            };
            if let Err(why) = awake {
                asking.pass_over(entry.provider, entry.model, &why);
                continue;
            }
            let model = (entry.provider.base_url.clone(), entry.model.id.clone());
            let mut reason = if asking.has_tried() {
                entry.place.reason
            } else {
                plan[0].place.reason
            };
            loop {
                let (began, is_fixed) = (
                    Instant::now(),
                    self.habits.fixed_temperature.lock().contains(&model),
                );
                (asking.request, asking.limit) = (
                    Request::Prompt(if is_fixed { prompt } else { &steady }),
                    Some(left),
                );
                let Some(fault) = asking.attempt(entry, reason).await? else {
                    return Ok(asking.report.said);
                };
                let is_refused = !is_fixed && fault.is_about_temperature();
                left =
                    Duration::from_millis(left.saturating_sub(began.elapsed()).as_millis() as u64);
                if left.is_zero() {
                    return Err(asking.verdict().into());
                } else if !is_refused {
                    break;
                }
                self.habits.fixed_temperature.lock().insert(model.clone());
                reason = Reason::WithoutTemperature;
            }
        }
        Err(asking.verdict().into())
    }

    /// Whether it has just been found so.
    pub fn is_asleep(&self, provider: &str) -> bool {
        let (catalog, asleep) = (self.catalog.get(), self.habits.asleep_since.lock());
        catalog.provider(provider).is_ok_and(|known| {
            asleep
                .get(&known.base_url)
                .is_some_and(|since| since.elapsed() < ASLEEP_FOR)
        })
    }

    /// Asks for the list of models, which loads none. A hosted service never sleeps.
    async fn require_awake(&self, provider: &Provider, within: Duration) -> Result<(), String> {
        if presets::of(provider)
            .is_some_and(|preset| preset.hosted && preset.base_url == provider.base_url)
        {
            return Ok(());
        } else if self.is_asleep(&provider.name) {
            return Err("it was unreachable a moment ago.".to_owned());
        }
        // A missing key is the attempt's to report.
        let Ok(target) = self.target(provider, &Default::default()).await else {
            return Ok(());
        };
        if self.drivers.is_awake(&target, within).await {
            return Ok(());
        }
        self.habits
            .asleep_since
            .lock()
            .insert(provider.base_url.clone(), Instant::now());
        Err(format!(
            "it is unreachable, or took over {} s to show that it is awake.",
            within.as_secs_f64()
        ))
    }
}
