//! Converts each file in a child process of its own, with limits on time and memory. Parsers can
//! panic, loop forever or run out of memory on a malformed file.
//!
//! The child is Waypost's own binary, run as `waypost convert FORMAT`. It reads the file from
//! standard input. It answers on standard error, because the PDF library prints to standard output.

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Output, Stdio};
use std::time::Duration;

use nix::sys::resource::{Resource, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use super::formats::{Format, MAX_TEXT_BYTES};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MEMORY_LIMIT_BYTES: u64 = 2 << 30;
const MAX_CHILDREN: usize = 3;
/// With this exit code, the child's answer is an error message and not the file's text.
const EXIT_REFUSED: u8 = 3;

static CHILD_PERMITS: Semaphore = Semaphore::const_new(MAX_CHILDREN);

/// Returns the text of a file, as a child process extracts it.
pub(super) async fn convert(format: Format, bytes: &[u8]) -> Result<String, String> {
    let _permit = CHILD_PERMITS.acquire().await;
    let output = tokio::time::timeout(TIME_LIMIT, run_child(format, bytes))
        .await
        .map_err(|_| format!("Reading it took more than {} s.", TIME_LIMIT.as_secs()))?
        .map_err(|error| format!("Its converter did not run: {error}."))?;

    let answer = String::from_utf8_lossy(&output.stderr).replace('\0', "");
    if output.status.code() == Some(EXIT_REFUSED.into()) {
        return Err(answer);
    }
    if !output.status.success() {
        let format = format.name().to_uppercase();
        return Err(format!(
            "It is damaged, or too complex to be read as {format}."
        ));
    }
    if answer.is_empty() {
        let message = match format {
            Format::Pdf => "It holds no text. A scan needs OCR first.",
            Format::Html | Format::Docx => "It holds no text.",
        };
        return Err(message.to_owned());
    }
    Ok(answer)
}

async fn run_child(format: Format, bytes: &[u8]) -> io::Result<Output> {
    let mut child = Command::new(own_program()?)
        .args(["convert", format.name()])
        .env_clear()
        .kill_on_drop(true)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        stdin.write_all(bytes).await?;
    }
    child.wait_with_output().await
}

fn own_program() -> io::Result<PathBuf> {
    // This link still works after an upgrade has replaced the binary.
    if cfg!(target_os = "linux") {
        return Ok("/proc/self/exe".into());
    }
    std::env::current_exe()
}

/// Runs the child's side of a conversion.
pub fn run_converter(format: Format) -> ExitCode {
    limit_own_resources();
    match convert_stdin(format) {
        Ok(text) => answer_parent(&text, ExitCode::SUCCESS),
        Err(message) => answer_parent(&message, EXIT_REFUSED.into()),
    }
}

fn limit_own_resources() {
    for (resource, limit) in [
        (Resource::RLIMIT_DATA, MEMORY_LIMIT_BYTES),
        (Resource::RLIMIT_CPU, TIME_LIMIT.as_secs()),
        (Resource::RLIMIT_CORE, 0),
    ] {
        let _ = setrlimit(resource, limit, limit);
    }
}

fn convert_stdin(format: Format) -> Result<String, String> {
    let mut bytes = Vec::new();
    io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string())?;
    format.convert(&bytes)
}

fn answer_parent(answer: &str, exit_code: ExitCode) -> ExitCode {
    // One byte over the limit is enough for the parent to see that the text is too large.
    let answer = &answer[..answer.ceil_char_boundary(MAX_TEXT_BYTES + 1)];
    match io::stderr().write_all(answer.as_bytes()) {
        Ok(()) => exit_code,
        Err(_) => ExitCode::FAILURE,
    }
}
