//! Owns the connection to Postgres and what guards the data: the pool, the private Postgres,
//! migrations, replicas, the audit trail, secrets, and the members and keys with their rights.
//!
//! It must know nothing of models or runs. A secret leaves it only as a `Secret`, which cannot be
//! serialised.

pub mod auth;
pub mod db;
pub mod secrets;
