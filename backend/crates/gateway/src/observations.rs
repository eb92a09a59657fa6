//! Remembers what quick judgments have found out about servers, by their base URL.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use waypost_api::{Model, Provider};

/// A server that gave no sign of life is skipped for this long, without another look.
const ASLEEP_FOR: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Observations {
    asleep_since: Mutex<HashMap<String, Instant>>,
    /// No catalogue says which models refuse a temperature, so each is asked once.
    refusing_temperature: Mutex<HashSet<ModelAddress>>,
}

#[derive(PartialEq, Eq, Hash)]
struct ModelAddress {
    base_url: String,
    id: String,
}

impl Observations {
    pub fn is_asleep(&self, provider: &Provider) -> bool {
        let asleep_since = self.asleep_since.lock();
        asleep_since
            .get(&provider.base_url)
            .is_some_and(|since| since.elapsed() < ASLEEP_FOR)
    }

    pub fn mark_asleep(&self, provider: &Provider) {
        let base_url = provider.base_url.clone();
        self.asleep_since.lock().insert(base_url, Instant::now());
    }

    pub fn refuses_temperature(&self, provider: &Provider, model: &Model) -> bool {
        let address = ModelAddress::new(provider, model);
        self.refusing_temperature.lock().contains(&address)
    }

    pub fn mark_refuses_temperature(&self, provider: &Provider, model: &Model) {
        let address = ModelAddress::new(provider, model);
        self.refusing_temperature.lock().insert(address);
    }
}

impl ModelAddress {
    fn new(provider: &Provider, model: &Model) -> Self {
        Self {
            base_url: provider.base_url.clone(),
            id: model.id.clone(),
        }
    }
}
