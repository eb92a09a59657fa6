//! The settings of a `claude-code` provider, which runs on one admin's login and is theirs to point or to share.

use url::Url;
use waypost_api::{Driver, Provider, Worker, WorkerLogin};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;
use waypost_store::auth::Caller;

use super::Gateway;
use super::draft::PastedKeys;

const MAX_CONCURRENT: usize = 16;
const MAX_HOSTS: usize = 50;
/// How a subscription's own tokens begin.
const LOGIN_PREFIXES: [&str; 2] = ["sk-ant-oat", "sk-ant-ort"];

impl Gateway {
    pub fn worker_login(&self, by: &Caller) -> WorkerLogin {
        WorkerLogin {
            command: self
                .drivers
                .workers
                .sign_in_command(by.id, &Worker::default().program),
        }
    }

    /// An error says why a worker's sandbox cannot be made here.
    pub async fn try_sandbox(&self) -> Result<(), String> {
        self.drivers
            .workers
            .try_sandbox()
            .await
            .map_err(|fault| fault.to_string())
    }
}

/// Whoever could change its address or its program could take the login, so only the owner can.
pub(super) fn claimed(
    by: &Caller,
    saved: Option<&Provider>,
    mut sent: Provider,
) -> Result<Provider> {
    let owner = saved
        .and_then(|saved| saved.worker.as_ref()?.owner_id)
        .unwrap_or(by.id);
    if sent.driver == Driver::ClaudeCode {
        sent.worker.get_or_insert_default().owner_id = Some(owner);
    }
    let reach = |provider: &Provider| {
        (
            provider.driver,
            provider.base_url.clone(),
            provider.credential_ref.clone(),
            provider.worker.clone(),
        )
    };
    if owner != by.id && (saved.map(reach) != Some(reach(&sent)) || sent.credential.is_some()) {
        return Err(Error::new(
            Kind::Forbidden,
            "This worker runs on another admin's login. Only they can change how it runs, or share it.",
        )
        .at("worker"));
    }
    Ok(sent)
}

pub(super) fn check(provider: &mut Provider, pasted: &PastedKeys) -> Result<()> {
    if provider.driver != Driver::ClaudeCode {
        return provider.worker.as_ref().map_or(Ok(()), |_| {
            Err(Error::invalid(
                "worker",
                "Only the claude-code driver has a worker. Set this to null.",
            ))
        });
    } else if pasted[0].as_ref().is_some_and(|key| is_login(key.expose())) {
        return Err(Error::invalid("credential", NO_LOGIN));
    } else if provider.is_subscription()
        && pasted[0].is_none()
        && !provider.base_url.starts_with("https://")
    {
        return Err(Error::invalid(
            "base_url",
            "A subscription's login goes only to an https:// address.",
        ));
    }
    let worker = provider.worker.get_or_insert_default();
    worker.program = field::text("worker.program", &worker.program, 4096)?;
    if worker.program.is_empty()
        || (worker.program.contains('/') && !worker.program.starts_with('/'))
    {
        return Err(Error::invalid(
            "worker.program",
            "Give the program's name, or its whole path, beginning with /.",
        ));
    } else if !(1..=MAX_CONCURRENT).contains(&worker.max_concurrent) {
        return Err(Error::invalid(
            "worker.max_concurrent",
            format!("1 to {MAX_CONCURRENT} copies can run at once."),
        ));
    } else if worker.allowed_hosts.len() > MAX_HOSTS {
        return Err(Error::invalid(
            "worker.allowed_hosts",
            format!("At most {MAX_HOSTS} hosts can be allowed."),
        ));
    }
    worker
        .allowed_hosts
        .retain(|typed| !typed.trim().is_empty());
    for (at, typed) in worker.allowed_hosts.iter_mut().enumerate() {
        let message = format!(
            "“{}” is no host. Write one like example.com or example.com:8443.",
            field::excerpt(typed, 64)
        );
        *typed = host(typed.trim())
            .ok_or_else(|| Error::invalid(format!("worker.allowed_hosts[{at}]"), message))?;
    }
    Ok(())
}

pub(super) const NO_LOGIN: &str = "That is a subscription's login, which Waypost never holds. Leave the key out, and sign the program in on the server.";

pub(super) fn is_login(key: &str) -> bool {
    LOGIN_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// A pasted address will do.
fn host(typed: &str) -> Option<String> {
    let url = Url::parse(&if typed.contains("://") {
        typed.to_owned()
    } else {
        format!("https://{typed}")
    })
    .ok()?;
    let (host, port) = (
        url.host_str().filter(|host| !host.contains(['*', ',']))?,
        url.port_or_known_default()?,
    );
    Some(if port == 443 {
        host.to_owned()
    } else {
        format!("{host}:{port}")
    })
}
