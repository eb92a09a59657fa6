//! The `waypost` binary: the server, and the commands that talk to it or look after its data.

mod cli;

use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    cli::run().await
}
