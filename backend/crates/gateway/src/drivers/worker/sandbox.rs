//! Builds the bubblewrap sandbox in which a worker runs. It has no network, and it sees only the
//! system's files and the worker's own.

use std::path::PathBuf;

use tokio::process::Command;
use waypost_core::config::find_program;
use waypost_protocols::Cause;

use crate::drivers::fault::Fault;

pub const ADVICE: &str = "It needs Linux, bubblewrap, and a kernel that lets the server's user \
    make namespaces. Provide those, or turn the sandbox off.";
const BWRAP_FLAGS: &str = "--unshare-all --die-with-parent --new-session --cap-drop ALL \
    --hostname worker --proc /proc --dev /dev --tmpfs /tmp --chdir /tmp";
/// Any program needs these to start and to check a certificate, so the sandbox may read them.
const SYSTEM_PATHS: [&str; 12] = [
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/share/ca-certificates",
    "/usr/share/zoneinfo",
    "/bin",
    "/lib",
    "/lib64",
    "/etc/ld.so.cache",
    "/etc/ssl/certs",
    "/etc/pki/tls/certs",
    "/etc/pki/ca-trust/extracted",
];

/// Says where a worker's files are.
pub struct Paths {
    pub waypost: PathBuf,
    pub program: PathBuf,
    pub home: PathBuf,
    pub scratch: PathBuf,
}

impl Paths {
    /// Returns the paths as Claude Code sees them inside the sandbox.
    pub fn inside_sandbox() -> Self {
        Self {
            waypost: "/opt/waypost".into(),
            program: "/opt/claude".into(),
            home: "/home/worker".into(),
            scratch: "/run/waypost".into(),
        }
    }
}

/// Returns a command that runs Waypost's own program in the sandbox. Arguments that are added to it
/// go to Waypost.
pub fn command(outside: &Paths) -> Result<Command, Fault> {
    let bwrap = find_program("bwrap").ok_or_else(|| unavailable("bwrap was not found"))?;
    let mut command = Command::new(bwrap);
    command.args(BWRAP_FLAGS.split_whitespace());
    for path in SYSTEM_PATHS {
        command.args(["--ro-bind-try", path, path]);
    }

    let inside = Paths::inside_sandbox();
    command
        .arg("--ro-bind")
        .args([&outside.waypost, &inside.waypost]);
    command
        .arg("--ro-bind")
        .args([&outside.program, &inside.program]);
    command
        .arg("--ro-bind")
        .args([&outside.scratch, &inside.scratch]);
    command.arg("--bind").args([&outside.home, &inside.home]);
    command.arg("--").arg(&inside.waypost);
    Ok(command)
}

/// Checks that a sandbox can be made here, by having Waypost print its version in one.
pub async fn self_test() -> Result<(), Fault> {
    let io_fault = |error: std::io::Error| unavailable(&error.to_string());
    let waypost = std::env::current_exe().map_err(io_fault)?;
    let scratch = tempfile::tempdir().map_err(io_fault)?;
    let paths = Paths {
        waypost: waypost.clone(),
        program: waypost,
        home: scratch.path().into(),
        scratch: scratch.path().into(),
    };

    let output = command(&paths)?
        .arg("--version")
        .env_clear()
        .output()
        .await
        .map_err(io_fault)?;
    if !output.status.success() {
        return Err(unavailable(&String::from_utf8_lossy(&output.stderr)));
    }
    Ok(())
}

fn unavailable(reason: &str) -> Fault {
    let reason = reason.trim();
    let message = format!("The sandbox could not be made: {reason}. {ADVICE}");
    Fault::with_message(Cause::NoSandbox, message)
}
