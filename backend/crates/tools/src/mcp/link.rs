//! Keeps each enabled server connected, in the background. A turn only ever looks at the state, and never waits for it.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;
use waypost_api::{McpServer, McpSettings};

use super::client::{Client, Failure};
use super::{Remote, names, servers};
use crate::Tools;

const STARTING: &str = "It is starting.";
const DEFAULT_SECONDS: u32 = 20;
/// Before connecting again, and after many failures in a row.
const PAUSE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(60));

#[derive(Default)]
pub struct Links {
    by_name: Mutex<BTreeMap<String, (McpServer, Arc<Link>)>>,
    reloading: tokio::sync::Mutex<()>,
    /// The connection that validated a server, which its link takes over.
    pub(super) validated: Mutex<Option<(McpSettings, Arc<Client>)>>,
}

pub struct Link {
    state: Mutex<Result<Arc<Client>, String>>,
    seconds: u32,
    stop: CancellationToken,
}

impl Links {
    /// Either those that are read-only, or the others. Of two with one name, only the first is in either list.
    pub fn tools(&self, writes: bool) -> Vec<Remote> {
        let (mut tools, mut names) = (Vec::new(), HashSet::new());
        for (
            McpServer {
                settings,
                tools: described,
                ..
            },
            link,
        ) in self.by_name.lock().values()
        {
            tools.extend(described.iter().map(|tool| Remote {
                name: names::offered(&settings.name, &tool.name),
                described: tool.clone(),
                writes: !settings.read_only.contains(&tool.name),
                link: link.clone(),
            }));
        }
        tools.sort_by_key(|tool| tool.writes);
        tools.retain(|tool| names.insert(tool.name.clone()) && tool.writes == writes);
        tools
    }

    /// Why the server is not connected.
    pub(super) fn error(&self, server: &str) -> Option<String> {
        self.by_name
            .lock()
            .get(server)
            .map_or(Some("It is disabled.".to_owned()), |(_, link)| {
                link.client().err()
            })
    }
}

impl Tools {
    pub async fn reload(&self) -> sqlx::Result<()> {
        let _turn = self.links.reloading.lock().await;
        let saved = servers::read(&mut *self.pool.acquire().await?).await?;
        let mut links = self.links.by_name.lock();
        let mut old = std::mem::take(&mut *links);
        for server in saved.into_iter().filter(|server| server.settings.enabled) {
            let settings = &server.settings;
            let validated = self
                .links
                .validated
                .lock()
                .take_if(|(validated, _)| validated == settings);
            let is_same = |(was, _): &(McpServer, _)| {
                servers::is_reached_alike(&was.settings, settings)
                    && was.settings.timeout_seconds == settings.timeout_seconds
            };
            let kept = (validated.is_none() && old.get(&settings.name).is_some_and(is_same))
                .then(|| old.remove(&settings.name));
            let link = match kept.flatten() {
                Some((_, link)) => link,
                None => self.link(settings.clone(), validated.map(|(_, client)| client)),
            };
            links.insert(settings.name.clone(), (server, link));
        }
        old.values().for_each(|(_, link)| link.close());
        Ok(())
    }

    /// For a mission, which can wait for the servers that a restart has begun.
    pub async fn started(&self) {
        while self
            .links
            .by_name
            .lock()
            .values()
            .any(|(_, link)| link.client().is_err_and(|why| why == STARTING))
        {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Ends the servers' programs.
    pub fn close(&self) {
        self.links
            .by_name
            .lock()
            .values()
            .for_each(|(_, link)| link.close());
    }

    fn link(&self, settings: McpSettings, connected: Option<Arc<Client>>) -> Arc<Link> {
        let state = Mutex::new(connected.ok_or_else(|| STARTING.to_owned()));
        let seconds = settings.timeout_seconds.unwrap_or(DEFAULT_SECONDS);
        let link = Arc::new(Link {
            state,
            seconds,
            stop: CancellationToken::new(),
        });
        let (tools, kept) = (self.clone(), link.clone());
        tokio::spawn(link.stop.clone().run_until_cancelled_owned(async move {
            let mut pause = PAUSE.0;
            loop {
                if kept.client().is_err() {
                    let connected = Client::connect(&settings, &tools).await;
                    *kept.state.lock() = connected;
                }
                let began = Instant::now();
                while kept.client().is_ok() {
                    tokio::time::sleep(PAUSE.0).await;
                }
                pause = if began.elapsed() > PAUSE.1 {
                    PAUSE.0
                } else {
                    pause
                };
                tokio::time::sleep(pause).await;
                pause = PAUSE.1.min(pause * 2);
            }
        }));
        link
    }
}

impl Link {
    pub fn client(&self) -> Result<Arc<Client>, String> {
        let client = self.state.lock().clone()?;
        if client.is_closed() {
            Err("The MCP server has ended.".to_owned())
        } else {
            Ok(client)
        }
    }

    /// A server that fails to answer is given up on, so that it costs no later call its wait.
    pub async fn call(&self, tool: &str, arguments: Map<String, Value>) -> Result<String, Failure> {
        let client = self.client().map_err(Failure::Refused)?;
        let answered = tokio::time::timeout(
            Duration::from_secs(self.seconds.into()),
            client.call(tool, arguments),
        )
        .await;
        let late = || {
            Failure::Lost(format!(
                "The MCP server did not answer within {} s.",
                self.seconds
            ))
        };
        let outcome = answered.unwrap_or_else(|_| Err(late()));
        if let Err(Failure::Lost(why)) = &outcome {
            client.close();
            let mut state = self.state.lock();
            if state
                .as_ref()
                .is_ok_and(|current| Arc::ptr_eq(current, &client))
            {
                *state = Err(why.clone());
            }
        }
        outcome
    }

    fn close(&self) {
        self.stop.cancel();
        if let Ok(client) = std::mem::replace(
            &mut *self.state.lock(),
            Err("The MCP server was changed.".to_owned()),
        ) {
            client.close();
        }
    }
}
