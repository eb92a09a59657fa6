use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    waypost::cli::run().await
}
