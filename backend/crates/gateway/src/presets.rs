//! Holds the brands that Waypost knows, which are read from `config/presets.toml`.

use std::sync::LazyLock;

use serde::Deserialize;
use waypost_api::{Driver, Preset, Provider, Quirks};

#[derive(Deserialize)]
struct File {
    preset: Vec<Preset>,
}

static FILE: LazyLock<File> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../../config/presets.toml"))
        .expect("every test reads the built-in presets")
});

pub fn all() -> &'static [Preset] {
    &FILE.preset
}

pub fn named(id: &str) -> Option<&'static Preset> {
    all().iter().find(|preset| preset.id == id)
}

/// Returns the brand that the provider names, or else the one with exactly its address, or else the
/// one whose own protocol it speaks.
pub fn of(provider: &Provider) -> Option<&'static Preset> {
    if provider.driver == Driver::ClaudeCode {
        // With an API key, a worker is billed like Anthropic's API.
        return named(if provider.is_subscription() {
            "claude-code"
        } else {
            "anthropic"
        });
    }
    by_name(provider)
        .or_else(|| by_address(provider))
        .or_else(|| by_driver(provider.driver))
}

pub fn quirks(provider: &Provider) -> Option<&'static Quirks> {
    of(provider).map(|preset| &preset.quirks)
}

/// A preset without an address is a blank form, and not a brand.
fn by_name(provider: &Provider) -> Option<&'static Preset> {
    let preset = named(provider.preset.as_deref()?)?;
    let is_brand = !preset.base_url.is_empty() && preset.driver != Driver::ClaudeCode;
    is_brand.then_some(preset)
}

/// One address can have two presets, one for decisions and one for everything else.
fn by_address(provider: &Provider) -> Option<&'static Preset> {
    let provider_decides = provider.driver == Driver::SystemOne;
    all().iter().find(|preset| {
        let preset_decides = preset.driver == Driver::SystemOne;
        preset.base_url == provider.base_url && preset_decides == provider_decides
    })
}

/// Many brands speak `openaicompat`, so that driver says nothing about the brand.
fn by_driver(driver: Driver) -> Option<&'static Preset> {
    if driver == Driver::OpenaiCompat {
        return None;
    }
    all().iter().find(|preset| preset.driver == driver)
}
