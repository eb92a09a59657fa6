//! Checks the settings of a `claude-code` provider. It runs on one admin's login, so only that
//! admin may say where it connects or who may use it.

use url::Url;
use waypost_api::{Driver, Provider, Worker};
use waypost_core::error::{Error, Kind, Result};
use waypost_core::field;
use waypost_store::auth::Caller;

use crate::keys::Keys;

const MAX_CONCURRENT: usize = 16;
const MAX_HOSTS: usize = 50;
/// A subscription's own tokens begin with one of these.
const LOGIN_PREFIXES: [&str; 2] = ["sk-ant-oat", "sk-ant-ort"];
pub const LOGIN_REFUSED: &str = "That is a subscription's login, which Waypost never holds. \
    Leave the key out, and sign the program in on the server.";

/// Gives a new worker to the caller, and keeps the owner of a saved one. Whoever could change a
/// worker's address or its program could take the login, so only the owner can.
pub fn assign_owner(by: &Caller, saved: Option<&Provider>, sent: &mut Provider) -> Result<()> {
    let saved_owner = saved.and_then(|saved| saved.worker.as_ref()?.owner_id);
    let owner = saved_owner.unwrap_or(by.id);
    if sent.driver == Driver::ClaudeCode {
        sent.worker.get_or_insert_default().owner_id = Some(owner);
    }
    if owner == by.id || saved.is_some_and(|saved| runs_the_same_way(saved, sent)) {
        return Ok(());
    }
    let message = "This worker runs on another admin's login. \
        Only they can change how it runs, or share it.";
    Err(Error::new(Kind::Forbidden, message).at("worker"))
}

fn runs_the_same_way(saved: &Provider, sent: &Provider) -> bool {
    sent.driver == saved.driver
        && sent.base_url == saved.base_url
        && sent.credential_ref == saved.credential_ref
        && sent.worker == saved.worker
        && sent.credential.is_none()
}

/// Checks and normalises the worker's settings, of which any other driver must have none.
pub fn check(provider: &mut Provider, pasted: &Keys) -> Result<()> {
    if provider.driver != Driver::ClaudeCode {
        if provider.worker.is_some() {
            let message = "Only the claude-code driver has a worker. Set this to null.";
            return Err(Error::invalid("worker", message));
        }
        return Ok(());
    }
    if holds_login(pasted) {
        return Err(Error::invalid("credential", LOGIN_REFUSED));
    }
    let uses_login = provider.is_subscription() && pasted.key.is_none();
    if uses_login && !provider.base_url.starts_with("https://") {
        let message = "A subscription's login goes only to an https:// address.";
        return Err(Error::invalid("base_url", message));
    }

    let worker = provider.worker.get_or_insert_default();
    worker.program = field::text("worker.program", &worker.program, 4096)?;
    let is_relative_path = worker.program.contains('/') && !worker.program.starts_with('/');
    if worker.program.is_empty() || is_relative_path {
        let message = "Give the program's name, or its whole path, beginning with /.";
        return Err(Error::invalid("worker.program", message));
    }
    if !(1..=MAX_CONCURRENT).contains(&worker.max_concurrent) {
        let message = format!("1 to {MAX_CONCURRENT} copies can run at once.");
        return Err(Error::invalid("worker.max_concurrent", message));
    }
    clean_allowed_hosts(worker)
}

/// Returns whether the key is a subscription's token, and not an API key.
pub fn holds_login(keys: &Keys) -> bool {
    let Some(key) = &keys.key else {
        return false;
    };
    LOGIN_PREFIXES
        .iter()
        .any(|prefix| key.expose().starts_with(prefix))
}

fn clean_allowed_hosts(worker: &mut Worker) -> Result<()> {
    let hosts = &mut worker.allowed_hosts;
    if hosts.len() > MAX_HOSTS {
        let message = format!("At most {MAX_HOSTS} hosts can be allowed.");
        return Err(Error::invalid("worker.allowed_hosts", message));
    }
    hosts.retain(|typed| !typed.trim().is_empty());
    for (index, typed) in hosts.iter_mut().enumerate() {
        let Some(host) = parse_host(typed.trim()) else {
            let typed = field::excerpt(typed, 64);
            let message =
                format!("“{typed}” is no host. Write one like example.com or example.com:8443.");
            return Err(Error::invalid(
                format!("worker.allowed_hosts[{index}]"),
                message,
            ));
        };
        *typed = host;
    }
    Ok(())
}

/// Reads a host or a whole URL. The result names the port unless that is 443.
fn parse_host(typed: &str) -> Option<String> {
    let url = if typed.contains("://") {
        Url::parse(typed).ok()?
    } else {
        Url::parse(&format!("https://{typed}")).ok()?
    };
    let host = url.host_str()?;
    if host.contains(['*', ',']) {
        return None;
    }
    match url.port_or_known_default()? {
        443 => Some(host.to_owned()),
        port => Some(format!("{host}:{port}")),
    }
}
