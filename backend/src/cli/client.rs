//! The commands' client for `/api/v1`. Each failure comes with its exit code.

use std::time::Duration;

use anyhow::Result;
use reqwest::{Method, RequestBuilder, Response};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use waypost_core::config;

use super::exit::Exit;

pub const KEY_VARIABLE: &str = "WAYPOST_API_KEY";
/// A run's events have a heartbeat each second, so only a dead server is silent this long.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
pub struct Server {
    /// The server's address
    #[arg(long, env = "WAYPOST_URL", default_value = "http://127.0.0.1:8700")]
    url: String,
}

pub struct Client {
    pub url: String,
    http: reqwest::Client,
    key: SecretString,
}

impl Server {
    /// The address may be the one that OpenAI's clients are given, or lack its scheme.
    pub fn connect(&self) -> Result<Client> {
        let typed = self
            .url
            .trim()
            .trim_end_matches('/')
            .trim_end_matches("/v1")
            .trim_end_matches("/api");
        let url = if typed.contains("://") {
            typed.to_owned()
        } else {
            format!("http://{typed}")
        };
        if !url::Url::parse(&url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(Exit::Usage.because(format!(
                "“{}” is not an address like http://127.0.0.1:8700.",
                self.url
            )));
        }
        let key = config::secret_variable(KEY_VARIABLE)
            .filter(|key| key.expose_secret().chars().all(|c| c.is_ascii_graphic()));
        let key = key.ok_or_else(|| {
            Exit::Denied.because(format!(
                "Set {KEY_VARIABLE} to a key from {url}/settings/keys"
            ))
        })?;
        let http = reqwest::Client::builder()
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(PATIENCE)
            .build()?;
        Ok(Client { url, http, key })
    }
}

impl Client {
    pub async fn get<T: DeserializeOwned>(&self, endpoint: &str) -> Result<T> {
        self.json(self.open(Method::GET, endpoint).await?).await
    }

    pub async fn post<T: DeserializeOwned>(
        &self,
        endpoint: &str,
        body: &impl Serialize,
    ) -> Result<T> {
        self.json(
            self.send(self.request(Method::POST, endpoint).json(body))
                .await?,
        )
        .await
    }

    pub async fn put_file<T: DeserializeOwned>(&self, endpoint: &str, bytes: Vec<u8>) -> Result<T> {
        self.json(
            self.send(self.request(Method::PUT, endpoint).body(bytes))
                .await?,
        )
        .await
    }

    /// Gives a successful reply with its body unread.
    pub async fn open(&self, method: Method, endpoint: &str) -> Result<Response> {
        self.send(self.request(method, endpoint)).await
    }

    /// One JSON-RPC message to `/mcp`, and its reply, which may be an error of that protocol.
    pub async fn mcp(
        &self,
        headers: impl Iterator<Item = (&str, &str)>,
        message: &Value,
    ) -> Result<Value> {
        let request = self
            .http
            .post(format!("{}/mcp", self.url))
            .bearer_auth(self.key.expose_secret())
            .json(message);
        let headers = headers.chain([("accept", "application/json, text/event-stream")]);
        let response = self
            .reach(headers.fold(request, |request, (name, value)| {
                request.header(name, value)
            }))
            .await?;
        match response.status().as_u16() {
            400 | 404 => self.json(response).await,
            _ => self.json(self.accept(response).await?).await,
        }
    }

    fn request(&self, method: Method, endpoint: &str) -> RequestBuilder {
        self.http
            .request(method, format!("{}/api/v1/{endpoint}", self.url))
            .bearer_auth(self.key.expose_secret())
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        self.accept(self.reach(request).await?).await
    }

    async fn reach(&self, request: RequestBuilder) -> Result<Response> {
        request.send().await.map_err(|error| {
            let cause = anyhow::Error::from(error).root_cause().to_string();
            Exit::Unreachable.because(format!(
                "Waypost at {} could not be reached: {cause}.",
                self.url
            ))
        })
    }

    async fn accept(&self, response: Response) -> Result<Response> {
        let exit = match response.status().as_u16() {
            200..300 => return Ok(response),
            400 | 404 | 413 | 422 => Exit::Usage,
            401 => {
                return Err(Exit::Denied.because(format!(
                    "{} does not know the key in {KEY_VARIABLE}.",
                    self.url
                )));
            }
            403 => Exit::Denied,
            429 => Exit::Limited,
            503 => Exit::Unreachable,
            _ => Exit::Failed,
        };
        // A decision's error is only its text.
        let (status, reply) = (response.status(), self.json::<Value>(response).await?);
        let message = reply["error"]["message"]
            .as_str()
            .or(reply["error"].as_str());
        Err(message.map_or_else(|| self.stranger(status), |message| exit.because(message)))
    }

    async fn json<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let status = response.status();
        response.json().await.map_err(|_| self.stranger(status))
    }

    fn stranger(&self, status: reqwest::StatusCode) -> anyhow::Error {
        Exit::Unreachable.because(format!(
            "{} did not answer as Waypost does ({status}).",
            self.url
        ))
    }
}
