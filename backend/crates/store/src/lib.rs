//! Postgres and what guards it: the pool, the private Postgres, migrations, replicas, the audit trail, secrets, and
//! the members and keys who may do what.
//!
//! It knows nothing of models or runs. A secret leaves it only as a `Secret`, which cannot be serialised.

pub mod auth;
pub mod db;
pub mod secrets;
