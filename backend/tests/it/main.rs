//! The real binary, on a real Postgres, in front of scripted providers. Each test has its own of all three.
#![allow(clippy::unwrap_used)]

mod access;
mod agents;
mod chats;
mod drivers;
mod failover;
mod input;
mod layers;
mod ledger;
mod prices;
mod providers;
mod routes;
mod runs;
mod scores;
mod secrets;
mod spend;
mod start;
mod streams;
mod support;
