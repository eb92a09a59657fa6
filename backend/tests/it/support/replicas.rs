//! A Postgres for several replicas, which a test can stop or silence. It is the private Postgres of
//! a further Waypost, which serves nothing, and the replicas reach it through a relay.

use std::path::PathBuf;

use sqlx::PgPool;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, UnixStream};

use tokio::sync::watch;
use tokio_util::task::AbortOnDropHandle;

use super::postgres::BACKGROUND;
use super::{Launch, Server};

pub struct Shared {
    host: Option<Server>,
    launch: Launch,
    url: String,
    is_silent: watch::Sender<bool>,
    _relay: AbortOnDropHandle<()>,
}

/// Returns a valid secret key, which is different for each letter.
pub fn secret_key(letter: &str) -> String {
    format!("{}A=", letter.repeat(42))
}

impl Shared {
    pub async fn start() -> Self {
        let host = Launch::with_private_postgres().start().await;
        sqlx::raw_sql("CREATE DATABASE shared")
            .execute(&host.database().await)
            .await
            .unwrap();
        // A test blocks its own thread while it stops a server, which needs the relay until the
        // end.
        let listener = BACKGROUND.spawn(TcpListener::bind("127.0.0.1:0"));
        let listener = listener.await.unwrap().unwrap();
        let is_silent = watch::Sender::new(false);
        let url = format!(
            "postgres://waypost@{}/shared",
            listener.local_addr().unwrap()
        );
        let relay = BACKGROUND.spawn(relay(
            listener,
            host.launch.path("data/socket/.s.PGSQL.5432"),
            is_silent.subscribe(),
        ));
        Self {
            launch: host.launch.clone(),
            host: Some(host),
            url,
            is_silent,
            _relay: AbortOnDropHandle::new(relay),
        }
    }

    /// Prepares a replica, which has a data folder of its own.
    pub fn replica(&self) -> Launch {
        Launch::new()
            .with("DATABASE_URL", &self.url)
            .with("WAYPOST_SECRET_KEY", secret_key("k"))
    }

    pub async fn two(&self) -> (Server, Server) {
        tokio::join!(self.replica().start(), self.replica().start())
    }

    pub async fn database(&self) -> PgPool {
        PgPool::connect_with(self.launch.connect_options().database("shared"))
            .await
            .unwrap()
    }

    pub fn stop_postgres(&mut self) {
        self.host = None;
    }

    pub async fn start_postgres(&mut self) {
        self.host = Some(self.launch.clone().start().await);
    }

    /// While Postgres is silent, connections stay open and nothing passes through them.
    pub fn silence(&self, is_silent: bool) {
        self.is_silent.send_replace(is_silent);
    }
}

async fn relay(listener: TcpListener, socket: PathBuf, is_silent: watch::Receiver<bool>) {
    while let Ok((client, _)) = listener.accept().await {
        let Ok(postgres) = UnixStream::connect(&socket).await else {
            continue;
        };
        client.set_nodelay(true).unwrap();
        let (from_client, to_client) = client.into_split();
        let (from_postgres, to_postgres) = postgres.into_split();
        tokio::spawn(pass(from_client, to_postgres, is_silent.clone()));
        tokio::spawn(pass(from_postgres, to_client, is_silent.clone()));
    }
}

async fn pass(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    mut is_silent: watch::Receiver<bool>,
) {
    let mut piece = vec![0; 1 << 16];
    loop {
        let length = from.read(&mut piece).await.unwrap_or_default();
        let _ = is_silent.wait_for(|is_silent| !is_silent).await;
        if length == 0 || to.write_all(&piece[..length]).await.is_err() {
            return;
        }
    }
}

pub async fn count(database: &PgPool, query: &'static str) -> i64 {
    sqlx::query_scalar(query).fetch_one(database).await.unwrap()
}

pub async fn assert_totals_are_the_sum_of_the_steps(database: &PgPool) {
    let sums = "
        SELECT (count(*), count(*) - count(cost_usd), sum(output_tokens), sum(cost_usd))::text
        FROM steps
        UNION ALL
        SELECT (sum(steps), sum(unpriced_steps), sum(output_tokens), sum(cost_usd))::text
        FROM spend_hours
        UNION ALL
        SELECT (sum(steps), sum(unpriced_steps), sum(output_tokens), sum(cost_usd))::text
        FROM spend_days";
    let sums: Vec<String> = sqlx::query_scalar(sums).fetch_all(database).await.unwrap();
    assert_eq!([&sums[1], &sums[2]], [&sums[0], &sums[0]]);
}
