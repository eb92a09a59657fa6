//! A running server. Dropping it fails the test if it logged an error or did not end cleanly.

use std::fs::{self, File};
use std::process::{Child, ExitStatus};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use sqlx::PgPool;

use super::{Launch, PATIENCE, eventually};

pub struct Server {
    pub url: String,
    pub launch: Launch,
    pub http: reqwest::Client,
    process: Child,
    /// The server may log errors that contain these words.
    allowed_error: Option<&'static str>,
}

impl Server {
    /// Starts the binary, and waits until it listens.
    pub(super) async fn spawn(launch: Launch) -> Self {
        let log = File::create(launch.path("log")).unwrap();
        let process = launch
            .command()
            .stdout(log.try_clone().unwrap())
            .stderr(log)
            .spawn()
            .unwrap();
        let http = reqwest::Client::builder()
            .no_proxy()
            .redirect(reqwest::redirect::Policy::none())
            .timeout(PATIENCE)
            // The tests speak plain HTTP, and reading the system's certificates takes time.
            .tls_certs_only([])
            .build()
            .unwrap();
        let mut server = Self {
            url: String::new(),
            launch,
            http,
            process,
            allowed_error: None,
        };
        server.url = eventually(async || server.announced_url()).await;
        server
    }

    fn announced_url(&mut self) -> Option<String> {
        let has_exited = self.process.try_wait().unwrap().is_some();
        let log = self.log();
        assert!(!has_exited, "{log}");
        let (_, rest) = log.split_once("(listening on ")?;
        let (address, _) = rest.split_once(')')?;
        Some(format!("http://{address}"))
    }

    /// Returns everything that the server has printed.
    pub fn log(&self) -> String {
        fs::read_to_string(self.launch.path("log")).unwrap()
    }

    /// Keeps logged errors that contain `words` from failing the test. Any other still fails it.
    pub fn allow_logged_error(&mut self, words: &'static str) {
        self.allowed_error = Some(words);
    }

    pub async fn database(&self) -> PgPool {
        PgPool::connect_with(self.launch.connect_options())
            .await
            .unwrap()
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
        let ended_well = self.process.wait().unwrap().success();
        if std::thread::panicking() {
            return;
        }
        let log = self.log();
        assert!(ended_well || !was_running, "{log}");
        for line in log.lines().filter(|line| line.contains(" ERROR ")) {
            let is_allowed = self.allowed_error.is_some_and(|words| line.contains(words));
            assert!(is_allowed, "{log}");
        }
        assert!(!log.contains("panicked"), "{log}");
    }
}
