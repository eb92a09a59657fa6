//! Waypost's server. A module imports only from the groups above its own; `docs/architecture.md` has the map.

#[cfg(test)]
mod fuzz;

pub mod config;
pub mod error;

pub mod db;
pub mod extract;
pub mod field;
pub mod prompt;
pub mod words;

pub mod auth;
pub mod ledger;
pub mod secrets;

pub mod protocol;
pub mod runs;

pub mod gateway;

pub mod decisions;
pub mod knowledge;
pub mod memory;
pub mod skills;

pub mod tools;

pub mod agents;

pub mod calls;
pub mod chat;

pub mod backup;
pub mod channels;
pub mod configuration;
pub mod evals;
pub mod retention;

pub mod missions;

pub mod app;

pub mod mcp;

pub mod http;

pub mod cli;
