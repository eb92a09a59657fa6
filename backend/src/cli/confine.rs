//! `waypost confine`: runs inside a worker's sandbox, which has no network, and lends the program a proxy's port
//! that leads to the server's socket.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{getpgrp, getppid};
use tokio::net::{TcpListener, UnixStream};

#[derive(clap::Args)]
pub struct Confine {
    socket: PathBuf,
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

impl Confine {
    pub async fn run(self) -> Result<()> {
        let (parent, listener) = (getppid(), TcpListener::bind("127.0.0.1:0").await?);
        let proxy = format!("http://{}", listener.local_addr()?);
        let variables =
            ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"].map(|name| (name, &proxy));
        let mut program = tokio::process::Command::new(&self.command[0]);
        let mut program = program
            .args(&self.command[1..])
            .envs(variables)
            .spawn()
            .context("It could not be run")?;
        // Without a sandbox, nothing else would end the program when the server is killed.
        let orphaned = async {
            while getppid() == parent {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        tokio::select! {
            status = program.wait() => {
                let status = status?;
                ensure!(status.success(), "Its {status}.");
                Ok(())
            }
            Err(error) = forward(&listener, &self.socket) => Err(error.into()),
            () = orphaned => Ok(killpg(getpgrp(), Signal::SIGKILL)?),
        }
    }
}

async fn forward(listener: &TcpListener, socket: &Path) -> std::io::Result<Infallible> {
    loop {
        let ((mut inside, _), mut outside) =
            (listener.accept().await?, UnixStream::connect(socket).await?);
        inside.set_nodelay(true)?;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut inside, &mut outside).await });
    }
}
