//! Implements the `claude-code` driver, which runs the Claude Code program as a worker.
//!
//! Each request that the program makes of its model is one step. When a step ends in tool calls,
//! the program waits on the bridge while Waypost's own loop runs them, and the run's next step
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
