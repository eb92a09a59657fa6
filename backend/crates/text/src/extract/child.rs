//! Parsers panic, loop and swell on odd files, so each file is converted by a process of its own, under limits.

use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use nix::sys::resource::{Resource, setrlimit};
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::sync::Semaphore;

use super::{Format, MAX_TEXT_BYTES};

const TIME_LIMIT: Duration = Duration::from_secs(60);
const MEMORY_LIMIT: u64 = 2 << 30;
const REFUSED: u8 = 3;

static TURNS: Semaphore = Semaphore::const_new(3);

pub async fn convert(format: Format, bytes: &[u8]) -> Result<String, String> {
    let _turn = TURNS.acquire().await;
    let converting = async {
        let mut command = Command::new(own_program()?);
        command
            .args(["convert", format.name()])
            .env_clear()
            .kill_on_drop(true);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        if let Some(mut input) = child.stdin.take() {
            input.write_all(bytes).await?;
        }
        child.wait_with_output().await
    };
    let output = tokio::time::timeout(TIME_LIMIT, converting)
        .await
        .map_err(|_| format!("Reading it took more than {} s.", TIME_LIMIT.as_secs()))?
        .map_err(|error| format!("Its converter did not run: {error}."))?;
    let said = String::from_utf8_lossy(&output.stderr).replace('\0', "");
    match output.status.code() {
        Some(0) if said.is_empty() && format == Format::Pdf => {
            Err("It holds no text. A scan needs OCR first.".to_owned())
        }
        Some(0) if said.is_empty() => Err("It holds no text.".to_owned()),
        Some(0) => Ok(said),
        Some(code) if code == i32::from(REFUSED) => Err(said),
        _ => Err(format!(
            "It is damaged, or too intricate to be read as {}.",
            format.name().to_uppercase()
        )),
    }
}

/// The child's side. It answers on standard error, since the PDF library chatters on standard output.
pub fn serve(format: Format) -> ExitCode {
    for (resource, limit) in [
        (Resource::RLIMIT_DATA, MEMORY_LIMIT),
        (Resource::RLIMIT_CPU, TIME_LIMIT.as_secs()),
        (Resource::RLIMIT_CORE, 0),
    ] {
        let _ = setrlimit(resource, limit, limit);
    }
    let mut bytes = Vec::new();
    let read = std::io::stdin()
        .read_to_end(&mut bytes)
        .map_err(|error| error.to_string());
    let (said, code) = match read.and_then(|_| format.convert(&bytes)) {
        Ok(text) => (text, ExitCode::SUCCESS),
        Err(why) => (why, REFUSED.into()),
    };
    let said = &said[..said.ceil_char_boundary(MAX_TEXT_BYTES + 1)];
    std::io::stderr()
        .write_all(said.as_bytes())
        .map_or(ExitCode::FAILURE, |()| code)
}

/// On Linux, the link still works after an upgrade has replaced the file.
fn own_program() -> std::io::Result<PathBuf> {
    if cfg!(target_os = "linux") {
        Ok("/proc/self/exe".into())
    } else {
        std::env::current_exe()
    }
}
