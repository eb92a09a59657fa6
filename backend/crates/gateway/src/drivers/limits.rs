//! Limits how large a streamed reply may grow, and how long it may fall silent.

use std::time::Duration;

use waypost_protocols::{Cause, Metadata};

use super::fault::Fault;

/// The usage may take this long to follow the finish reason.
const USAGE_GRACE: Duration = Duration::from_secs(5);
const MAX_OUTPUT_BYTES: usize = 4 << 20;

pub fn check_output_size(metadata: &Metadata) -> Result<(), Fault> {
    if metadata.output_bytes > MAX_OUTPUT_BYTES {
        return Err(Fault::with_message(
            Cause::Garbled,
            "The answer grew past 4 MiB.",
        ));
    }
    Ok(())
}

/// Returns how long the next piece of the reply may take.
pub fn allowed_silence(metadata: &Metadata, idle_timeout: Duration) -> Duration {
    if metadata.finish.is_some() {
        USAGE_GRACE.min(idle_timeout)
    } else {
        idle_timeout
    }
}

pub fn stalled(silence: Duration) -> Fault {
    Fault::timed_out("No more content came", silence)
}
