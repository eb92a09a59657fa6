//! The brands that Waypost knows, read from `config/presets.toml`.

use serde::Deserialize;
use waypost_api::{Preset, Provider};

#[derive(Deserialize)]
pub struct Presets {
    preset: Vec<Preset>,
}

impl Presets {
    pub fn built_in() -> Result<Self, toml::de::Error> {
        toml::from_str(include_str!("../../../config/presets.toml"))
    }

    pub fn all(&self) -> &[Preset] {
        &self.preset
    }

    pub fn named(&self, id: &str) -> Option<&Preset> {
        self.preset.iter().find(|preset| preset.id == id)
    }

    /// The one that the provider names, or else the one with exactly its address.
    pub fn of(&self, provider: &Provider) -> Option<&Preset> {
        match &provider.preset {
            Some(id) => self.named(id),
            None => self.preset.iter().find(|preset| preset.base_url == provider.base_url),
        }
    }
}
