//! Starts the server, and stops it in order: it takes no new connection, answers under way end or are
//! interrupted, their connections close, and then Postgres ends.

use std::io::ErrorKind;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::socket::{Backlog, listen};
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use waypost_core::config::Config;
use waypost_server::app::App;
use waypost_server::http;
use waypost_store::db::{Database, Location};

/// How long open requests may delay the exit.
const GRACE: Duration = Duration::from_secs(5);

pub async fn run(config: Config) -> Result<()> {
    let location = Location::find(&config)?;
    if let Location::Busy(_) = location {
        let folder = config.data_dir()?;
        bail!(
            "Another Waypost is using {}, so stop it or set WAYPOST_DATA_DIR to another folder.",
            folder.display()
        );
    }
    let listener = bind(&config.listen).await?;
    let database = Database::open_for_serving(location, &config).await?;
    // Each stream takes two sockets, and the usual soft limit is 1024. Postgres has started, and keeps its own.
    let _ = getrlimit(Resource::RLIMIT_NOFILE)
        .and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
    let served = serve(listener, &database, config).await;
    database.close().await;
    served
}

async fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address.trim())
        .await
        .map_err(|error| match error.kind() {
            ErrorKind::AddrInUse => {
                anyhow!("{address} is already in use, so set WAYPOST_LISTEN to another address.")
            }
            ErrorKind::InvalidInput => {
                anyhow!("WAYPOST_LISTEN is “{address}”, but must look like 127.0.0.1:8700.")
            }
            _ => anyhow!("Waypost cannot listen on {address}: {error}."),
        })
}

async fn serve(listener: TcpListener, database: &Database, config: Config) -> Result<()> {
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    listen(&listener, Backlog::MAXCONN)?;
    let bound = listener.local_addr()?;
    let address = config.address(bound);
    let app = Arc::new(App::open(database.pool.clone(), config).await?);
    let setup_link = app.auth.prepare_first_login().await?;
    let keeping = app.clone();
    let upkeep = AbortOnDropHandle::new(tokio::spawn(async move { keeping.keep_up().await }));

    let closing = CancellationToken::new();
    let server = http::Server::new(app.clone(), &waypost_assets::FRONTEND, closing.clone());
    let served = CancellationToken::new();
    let serving = served.clone().drop_guard();
    tokio::spawn(async move {
        let _serving = serving;
        server.serve(listener).await
    });

    if let Some(token) = setup_link {
        println!(
            "Open this link to create the admin. It works once:\n\n    {address}/setup?token={token}\n"
        );
    }
    println!("Waypost is at {address}/ (listening on {bound})");

    let outcome = tokio::select! {
        _ = interrupt.recv() => Ok(Duration::ZERO),
        _ = terminate.recv() => Ok(app.config.drain_timeout),
        error = database.lost() => Err(error),
    };
    closing.cancel();
    if let Some(patience) = outcome.as_ref().ok().filter(|patience| !patience.is_zero()) {
        tracing::info!("draining for up to {patience:?}; another signal ends that");
        // A request that has come in may not have begun its run yet, and a run outlives its request.
        let drained = async {
            app.drain().await;
            let _ = tokio::time::timeout(GRACE, served.cancelled()).await;
            app.drain().await;
        };
        tokio::select! {
            _ = tokio::time::timeout(*patience, drained) => {}
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
    drop(upkeep);
    app.close().await;
    let _ = tokio::time::timeout(GRACE, served.cancelled()).await;
    outcome.map(drop)
}
