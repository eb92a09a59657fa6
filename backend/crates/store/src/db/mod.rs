//! The connection to Postgres, outside or private, and the few habits that every module's SQL shares.

pub mod audit;
mod change;
mod download;
mod installation;
mod pool;
mod private;
mod replica;
pub mod schema;
mod snapshot;

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use secrecy::ExposeSecret;
use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection, PgConnection, PgPool};
use waypost_core::config::{self, Config};
use waypost_core::error::Error;

pub use self::audit::Actor;
pub use self::change::{Change, configure};
pub use self::pool::lift_statement_timeout;
pub use self::private::{DataFolder, PrivatePostgres, socket_folder};
pub use self::replica::Replica;
pub use self::snapshot::Snapshot;

const OLDEST_MAJOR: u32 = 15;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// What a write does when something of its name is already there.
#[derive(Clone, Copy, PartialEq)]
pub enum IfExists {
    Replace,
    Refuse,
}

/// Where the data is, before anything has been started.
pub enum Location {
    Outside(Box<PgConnectOptions>),
    /// A data folder that this process has locked.
    Private(DataFolder),
    /// A data folder whose Postgres another Waypost is running.
    Busy(Box<PgConnectOptions>),
}

pub struct Database {
    pub pool: PgPool,
    /// Postgres's.
    pub major: u32,
    private: Option<PrivatePostgres>,
}

impl Location {
    /// For commands that work on a server's data, where a mistyped folder must not become a new, empty one.
    pub fn find_existing(config: &Config) -> Result<Self> {
        if config::secret_variable("DATABASE_URL").is_none() {
            let folder = config.data_dir()?;
            ensure!(
                folder.join("postgres").exists(),
                "There is no Waypost data in {}, so set WAYPOST_DATA_DIR or DATABASE_URL as the server has it.",
                folder.display()
            );
        }
        Self::find(config)
    }

    pub fn find(config: &Config) -> Result<Self> {
        if let Some(url) = config::secret_variable("DATABASE_URL") {
            let url = url.expose_secret();
            let options = url.parse().ok().filter(|_| url.starts_with("postgres"));
            let options = options
                .context("DATABASE_URL must look like postgres://user:password@host/database.")?;
            return Ok(Self::Outside(Box::new(options)));
        }
        let path = config.data_dir()?;
        Ok(match DataFolder::lock(&path)? {
            Some(folder) => Self::Private(folder),
            None => Self::Busy(Box::new(private::connect_options(&path))),
        })
    }
}

impl Database {
    /// Connects and migrates. Every statement after the migrations has the server's time limit.
    pub async fn open_for_serving(location: Location, config: &Config) -> Result<Self> {
        let mut database = Self::open(location, config).await?;
        let options = database.pool.connect_options().as_ref().clone();
        database.pool.close().await;
        database.pool = pool::open(options, Some(config.statement_timeout));
        Ok(database)
    }

    /// Connects and migrates.
    pub async fn open(location: Location, config: &Config) -> Result<Self> {
        let database = Self::connect(location, config).await?;
        let migrated = async {
            schema::migrate_to(
                &mut database.pool.acquire().await?.detach(),
                schema::newest(),
            )
            .await
        };
        match migrated.await {
            Ok(()) => Ok(database),
            Err(error) => database.closing_after(async |_| Err(error)).await,
        }
    }

    /// Starts Postgres if it is private, and changes nothing in it.
    pub async fn connect(location: Location, config: &Config) -> Result<Self> {
        let (options, private) = match location {
            Location::Outside(options) | Location::Busy(options) => (*options, None),
            Location::Private(folder) => {
                let postgres = PrivatePostgres::start(folder, &config.postgres).await?;
                (postgres.connect_options(), Some(postgres))
            }
        };
        let major = major_version(&options).await?;
        Ok(Self {
            pool: pool::open(options, None),
            major,
            private,
        })
    }

    /// For a command, whose private Postgres must stop however the work ends.
    pub async fn closing_after<T>(self, work: impl AsyncFnOnce(&PgPool) -> Result<T>) -> Result<T> {
        let outcome = work(&self.pool).await;
        self.close().await;
        outcome
    }

    /// Resolves, with the reason, if the private Postgres ends by itself.
    pub async fn lost(&self) -> anyhow::Error {
        match &self.private {
            Some(postgres) => postgres.lost().await,
            None => std::future::pending().await,
        }
    }

    pub async fn close(self) {
        // A connection to a Postgres that has fallen silent never comes back to the pool.
        let _ = tokio::time::timeout(Duration::from_secs(3), self.pool.close()).await;
        if let Some(postgres) = self.private {
            postgres.stop().await;
        }
    }
}

async fn major_version(options: &PgConnectOptions) -> Result<u32> {
    // One plain connection reports why it failed, where a pool would only time out.
    let place = format!("{}:{}", options.get_host(), options.get_port());
    let connection = tokio::time::timeout(CONNECT_TIMEOUT, PgConnection::connect_with(options))
        .await
        .map_err(|_| anyhow!("Postgres at {place} did not answer."))?
        .map_err(|error| anyhow!("Waypost could not connect to Postgres at {place}: {error}."))?;
    let major = connection
        .server_version_num()
        .map_or(OLDEST_MAJOR, |version| version / 10_000);
    ensure!(
        major >= OLDEST_MAJOR,
        "Waypost needs Postgres {OLDEST_MAJOR} or later, and this is {major}."
    );
    connection.close().await?;
    Ok(major)
}

pub async fn is_reachable(pool: &PgPool) -> bool {
    let ping = async { pool.acquire().await?.ping().await };
    matches!(
        tokio::time::timeout(Duration::from_secs(2), ping).await,
        Ok(Ok(()))
    )
}

/// Runs a commit and what must follow it to the end, even if the caller's connection closes in between.
pub async fn uninterrupted<T: Send + 'static>(
    work: impl Future<Output = Result<T, Error>> + Send + 'static,
) -> Result<T, Error> {
    tokio::spawn(work).await.map_err(Error::internal)?
}

/// Cuts rows that were fetched with a limit of `limit + 1` into a page.
pub fn page<T>(
    mut items: Vec<T>,
    limit: usize,
    cursor: impl Fn(&T) -> String,
) -> waypost_api::Page<T> {
    let more = items.len() > limit;
    items.truncate(limit);
    let next = items.last().filter(|_| more).map(cursor);
    waypost_api::Page { items, next }
}

pub fn bad_cursor() -> Error {
    Error::invalid("cursor", "The cursor is not the `next` of an earlier page.")
}
