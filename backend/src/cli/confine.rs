//! `waypost confine` runs a worker inside its sandbox, which has no network. It gives the worker a
//! local proxy port, and forwards that port to a Unix socket on which the server listens.

use std::convert::Infallible;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, getpgrp, getppid};
use tokio::net::{TcpListener, UnixStream};

const PROXY_VARIABLES: [&str; 4] = ["HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"];

#[derive(clap::Args)]
pub struct ConfineArgs {
    /// The server's socket
    socket: PathBuf,
    /// The worker's program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub async fn run(args: ConfineArgs) -> Result<()> {
    let parent = getppid();
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let proxy = format!("http://{}", listener.local_addr()?);

    let mut command = tokio::process::Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    for name in PROXY_VARIABLES {
        command.env(name, &proxy);
    }
    let mut worker = command.spawn().context("It could not be run")?;

    tokio::select! {
        status = worker.wait() => {
            let status = status?;
            ensure!(status.success(), "Its {status}.");
            Ok(())
        }
        Err(error) = forward_connections(&listener, &args.socket) => Err(error.into()),
        // Without a sandbox, nothing else would end the worker when the server is killed.
        () = wait_until_orphaned(parent) => Ok(killpg(getpgrp(), Signal::SIGKILL)?),
    }
}

async fn forward_connections(listener: &TcpListener, socket: &Path) -> std::io::Result<Infallible> {
    loop {
        let (mut worker, _) = listener.accept().await?;
        let mut server = UnixStream::connect(socket).await?;
        worker.set_nodelay(true)?;
        tokio::spawn(async move { tokio::io::copy_bidirectional(&mut worker, &mut server).await });
    }
}

async fn wait_until_orphaned(parent: Pid) {
    while getppid() == parent {
        tokio::time::sleep(Duration::from_millis(500)).await;
    }
}
