//! Runs the binary in a folder of its own. Dropping it fails the test if it logged an error or did not end cleanly.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::Arc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::PgPool;
use sqlx::postgres::PgConnectOptions;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use super::eventually;

pub const TOKEN: &str = "a-token-for-the-integration-tests-0123";
pub const PASSWORD: &str = "correct horse";

#[derive(Clone)]
pub struct Launch {
    folder: Arc<TempDir>,
    variables: BTreeMap<&'static str, String>,
}

pub struct Server {
    pub url: String,
    pub launch: Launch,
    pub http: reqwest::Client,
    process: Child,
}

impl Launch {
    pub fn new() -> Self {
        // Under root, Postgres runs as another user, who must be able to get here.
        let folder = tempfile::Builder::new()
            .prefix("waypost-it-")
            .tempdir_in("/tmp")
            .unwrap();
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o755)).unwrap();
        let path = |name: &str| folder.path().join(name).display().to_string();
        fs::create_dir(path("secrets")).unwrap();
        let variables = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("WAYPOST_LISTEN", "127.0.0.1:0".to_owned()),
            ("WAYPOST_DRAIN_TIMEOUT", "0".to_owned()),
            ("WAYPOST_DATA_DIR", path("data")),
            ("WAYPOST_SECRETS_DIR", path("secrets")),
            ("WAYPOST_ADMIN_TOKEN", TOKEN.to_owned()),
            ("WAYPOST_ADMIN_PASSWORD", PASSWORD.to_owned()),
        ];
        Self {
            folder: Arc::new(folder),
            variables: variables.into(),
        }
    }

    pub fn with(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.variables.insert(name, value.into());
        self
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_waypost"));
        command
            .env_clear()
            .envs(&self.variables)
            .stdin(Stdio::null());
        command
    }

    /// A first start takes seconds of the processor, so the usual one is made once, and its Postgres is copied.
    pub async fn start(self) -> Server {
        static CLUSTER: OnceCell<Vec<u8>> = OnceCell::const_new();
        let is = |name: &str, value: &str| self.variables.get(name).is_some_and(|set| set == value);
        let is_usual = is("WAYPOST_ADMIN_PASSWORD", PASSWORD)
            && is("WAYPOST_DATA_DIR", self.path("data").to_str().unwrap())
            && ["DATABASE_URL", "WAYPOST_POSTGRES_BIN"]
                .iter()
                .all(|name| !self.variables.contains_key(name));
        if is_usual && !self.path("data/postgres").exists() {
            let cluster = CLUSTER.get_or_init(async || {
                let (launch, mut archive) = (
                    Self::new().spawn().await.stop(),
                    tar::Builder::new(Vec::new()),
                );
                archive
                    .append_dir_all("postgres", launch.path("data/postgres"))
                    .unwrap();
                archive.into_inner().unwrap()
            });
            let mut archive = tar::Archive::new(cluster.await.as_slice());
            archive.set_preserve_ownerships(true);
            archive.unpack(self.path("data")).unwrap();
        }
        self.spawn().await
    }

    async fn spawn(self) -> Server {
        let log = File::create(self.path("log")).unwrap();
        let process = self
            .command()
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none());
        let http = http.timeout(super::PATIENCE).build().unwrap();
        let mut server = Server {
            url: String::new(),
            launch: self,
            http,
            process,
        };
        server.url = eventually(async || {
            assert!(
                server.process.try_wait().unwrap().is_none(),
                "{}",
                server.log()
            );
            Some(format!(
                "http://{}",
                server
                    .log()
                    .split_once("(listening on ")?
                    .1
                    .split_once(')')?
                    .0
            ))
        })
        .await;
        server
    }

    /// What the binary says when it refuses to start.
    pub async fn refusal(&self) -> String {
        self.fails(&[], 1, "").await.trim_end().to_owned()
    }

    /// Gives its standard output.
    pub async fn succeeds(&self, arguments: &[&str]) -> String {
        let (code, out, error) = self.run(arguments).await;
        assert_eq!((code, error.as_str()), (0, ""), "{out}");
        out
    }

    /// Gives all that it said.
    pub async fn fails(&self, arguments: &[&str], code: i32, words: &str) -> String {
        let (ended, out, error) = self.run(arguments).await;
        assert!(
            ended == code && format!("{out}{error}").contains(words),
            "{ended}: {out}{error}"
        );
        out + &error
    }

    async fn run(&self, arguments: &[&str]) -> (i32, String, String) {
        let output = tokio::process::Command::from(self.command())
            .args(arguments)
            .kill_on_drop(true)
            .output();
        let output = tokio::time::timeout(super::PATIENCE, output)
            .await
            .expect("it did not end")
            .unwrap();
        let [out, error] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        (output.status.code().unwrap(), out, error)
    }

    pub fn socket(&self) -> PgConnectOptions {
        PgConnectOptions::new()
            .socket(self.path("data/socket"))
            .port(5432)
            .username("waypost")
            .database("postgres")
    }
}

impl Server {
    /// Everything that it has printed.
    pub fn log(&self) -> String {
        fs::read_to_string(self.launch.path("log")).unwrap()
    }

    pub async fn database(&self) -> PgPool {
        PgPool::connect_with(self.launch.socket()).await.unwrap()
    }

    pub fn stop(self) -> Launch {
        self.launch.clone()
    }

    pub fn terminate(&self) {
        self.signal(Signal::SIGTERM);
    }

    pub fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.process.id().cast_signed())
    }

    pub async fn exit(mut self) -> ExitStatus {
        eventually(async || self.process.try_wait().unwrap()).await
    }

    pub fn kill(mut self) -> Launch {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
        self.launch.clone()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let was_running = self.process.try_wait().unwrap().is_none();
        if was_running {
            self.terminate();
            // A test may have failed while the server was frozen.
            self.signal(Signal::SIGCONT);
        }
        let (ended_well, log) = (self.process.wait().unwrap().success(), self.log());
        if !std::thread::panicking() {
            assert!(
                (ended_well || !was_running)
                    && !log.contains(" ERROR ")
                    && !log.contains("panicked"),
                "{log}"
            );
        }
    }
}
