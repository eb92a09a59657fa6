//! Work on an installation as a whole: backups, the configuration as a file, and removing what is old.
//!
//! It never asks a model.

pub mod backup;
pub mod configuration;
pub mod retention;
