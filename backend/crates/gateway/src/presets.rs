//! The brands that Waypost knows, read from `config/presets.toml`.

use std::sync::LazyLock;

use serde::Deserialize;
use waypost_api::{Driver, Preset, Provider};

#[derive(Deserialize)]
struct File {
    preset: Vec<Preset>,
}

pub fn all() -> &'static [Preset] {
    static FILE: LazyLock<File> = LazyLock::new(|| {
        toml::from_str(include_str!("../../../../config/presets.toml"))
            .expect("every test reads the built-in presets")
    });
    &FILE.preset
}

pub fn named(id: &str) -> Option<&'static Preset> {
    all().iter().find(|preset| preset.id == id)
}

/// The brand that the provider names, or else the one with exactly its address, or else the one whose protocol it speaks.
pub fn of(provider: &Provider) -> Option<&'static Preset> {
    if provider.driver == Driver::ClaudeCode {
        return named(if provider.is_subscription() {
            "claude-code"
        } else {
            "anthropic"
        });
    }
    let brand = provider
        .preset
        .as_deref()
        .and_then(named)
        .filter(|preset| !preset.base_url.is_empty() && preset.driver != Driver::ClaudeCode);
    let decides = provider.driver == Driver::SystemOne;
    let by_address = || {
        all().iter().find(|preset| {
            preset.base_url == provider.base_url && (preset.driver == Driver::SystemOne) == decides
        })
    };
    let by_driver = || {
        all().iter().find(|preset| {
            preset.driver == provider.driver && preset.driver != Driver::OpenaiCompat
        })
    };
    brand.or_else(by_address).or_else(by_driver)
}
