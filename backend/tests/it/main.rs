//! The real binary, on a real Postgres, in front of scripted providers. Each test has its own of all three.
#![allow(clippy::unwrap_used)]

mod access;
mod agents;
mod attachments;
mod audit;
mod call_limits;
mod calls;
mod chats;
mod cli;
mod drivers;
mod durability;
mod endpoints;
mod failover;
mod input;
mod keys;
mod layers;
mod ledger;
mod mcp;
mod members;
mod memory;
mod prices;
mod providers;
mod routes;
mod runs;
mod scores;
mod secrets;
mod skills;
mod sources;
mod spend;
mod start;
mod streams;
mod support;
mod tool_loop;
mod translation;
mod vectors;
mod web;
