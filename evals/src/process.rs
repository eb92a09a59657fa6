//! The programs that the benchmark starts, and the memory that they hold.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

/// Dropping it ends it, with its workers.
pub struct Process {
    child: Child,
    log: PathBuf,
}

impl Process {
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::create(log)?;
        let child = command
            .stdin(Stdio::null())
            .stdout(file.try_clone()?)
            .stderr(file)
            .process_group(0)
            .spawn();
        Ok(Self {
            child: child.with_context(|| format!("{:?} did not start", command.get_program()))?,
            log: log.into(),
        })
    }

    /// Waits until `look`, which is given all that the program has printed, finds something.
    pub async fn until<T>(&mut self, mut look: impl AsyncFnMut(&str) -> Option<T>) -> Result<T> {
        for _ in 0..1200 {
            let has_ended = self.has_ended()?;
            match look(&self.printed()?).await {
                Some(found) => return Ok(found),
                None if has_ended => break,
                None => tokio::time::sleep(Duration::from_millis(100)).await,
            }
        }
        bail!(
            "{} did not become ready:\n{}",
            self.log.display(),
            self.printed()?
        )
    }

    pub fn has_ended(&mut self) -> Result<bool> {
        Ok(self.child.try_wait()?.is_some())
    }

    pub fn printed(&self) -> Result<String> {
        Ok(fs::read_to_string(&self.log)?)
    }

    /// Proportional set sizes in MB: its own, and that of everything that it started.
    pub fn memory(&self) -> (f64, f64) {
        (
            megabytes(self.child.id(), "Pss:"),
            descendants(self.child.id())
                .into_iter()
                .fold(0.0, |sum, pid| sum + megabytes(pid, "Pss:")),
        )
    }

    /// The part of its own memory that is not mapped from files, in MB.
    pub fn allocated(&self) -> f64 {
        megabytes(self.child.id(), "Pss_Anon:")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        if self.has_ended().is_ok_and(|has_ended| !has_ended) {
            let _ = killpg(
                Pid::from_raw(self.child.id().cast_signed()),
                Signal::SIGTERM,
            );
            let _ = self.child.wait();
        }
    }
}

fn megabytes(pid: u32, measure: &str) -> f64 {
    let sizes = fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).unwrap_or_default();
    let kib = sizes.lines().find_map(|line| {
        line.strip_prefix(measure)?
            .trim_end_matches("kB")
            .trim()
            .parse::<f64>()
            .ok()
    });
    kib.unwrap_or(0.0) * 1024.0 / 1e6
}

fn descendants(pid: u32) -> Vec<u32> {
    let parent = |pid: &u32| -> Option<u32> {
        let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
        status
            .lines()
            .find_map(|line| line.strip_prefix("PPid:")?.trim().parse().ok())
    };
    let all = fs::read_dir("/proc")
        .into_iter()
        .flatten()
        .filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
    all.filter(|other| std::iter::successors(parent(other), parent).any(|ancestor| ancestor == pid))
        .collect()
}
