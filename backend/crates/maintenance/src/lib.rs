//! Owns the work on an installation as a whole: backups, the configuration as a file, and removing
//! old content.
//!
//! It must never ask a model.

pub mod backup;
pub mod configuration;
pub mod retention;
