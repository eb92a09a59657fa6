//! The choices that a caller makes when it saves configuration.

/// Says whether Waypost tries a provider, a bot or a search engine before it saves it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ConnectionTest {
    Run,
    Skip,
}

/// Says what becomes of the saved objects that a configuration file does not list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Unlisted {
    Keep,
    Delete,
}
