//! Implements the `claude-code` driver, which runs Claude Code as a worker.
//!
//! Each request that Claude Code makes of its model is one step. When a step ends in tool calls,
//! Claude Code waits on the bridge while Waypost's own loop runs them, and the run's next step
//! resumes it.

mod bridge;
mod input;
mod monitor;
mod process;
mod proxy;
mod sandbox;
mod sessions;

pub use self::input::unsupported_field;
pub use self::sessions::Workers;
