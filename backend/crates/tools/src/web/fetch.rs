//! `web_fetch`. Each hop is resolved and checked here, and then connects to the very addresses that were checked.

use std::net::SocketAddr;

use reqwest::header::{CONTENT_TYPE, LOCATION};
use reqwest::{Client, Response};
use serde::Deserialize;
use url::Url;
use waypost_api::{Reference, ReferenceKind};
use waypost_text::extract;

use super::{Addresses, guard};
use crate::{Outcome, Output, USER_AGENT, body, send, unreachable, window, within};

const SECONDS: u64 = 20;
const MAX_REDIRECTS: usize = 5;

#[derive(Deserialize)]
pub struct Fetch {
    url: String,
    #[serde(default)]
    offset: usize,
}

impl Addresses {
    pub(crate) async fn fetch(
        &self,
        private_hosts: &[String],
        Fetch { url, offset }: Fetch,
    ) -> Outcome {
        let asked = Self::parse(&url).or_else(|| Self::parse(&format!("https://{url}")));
        let asked = asked.filter(|url| self.0.contains(url)).ok_or(
            "Only an address that the user typed, or that a web search returned, can be fetched, and only unchanged.",
        )?;
        let text = within(SECONDS, async {
            text(follow(asked.clone(), private_hosts).await?).await
        })
        .await?;
        let read = Reference::new(
            ReferenceKind::Page,
            asked.as_str(),
            asked.host_str().unwrap_or_default(),
        );
        Ok(Output {
            text: format!("url: {asked}\n{}", window(&text, offset)?),
            read: vec![read],
        })
    }
}

async fn follow(mut url: Url, private_hosts: &[String]) -> Result<Response, String> {
    for _ in 0..=MAX_REDIRECTS {
        let host = url.host_str().unwrap_or_default();
        let place = format!("{host}:{}", url.port_or_known_default().unwrap_or_default());
        let resolved = tokio::net::lookup_host(place)
            .await
            .map_err(|_| format!("The name {host} was not found."))?;
        let resolved: Vec<_> = resolved.collect();
        guard::admit(
            &url,
            &resolved.iter().map(SocketAddr::ip).collect::<Vec<_>>(),
            private_hosts,
        )?;
        // A proxy would resolve the name again, unchecked.
        let client = Client::builder()
            .user_agent(USER_AGENT)
            .redirect(reqwest::redirect::Policy::none())
            .no_proxy();
        let response = send(
            client
                .resolve_to_addrs(host, &resolved)
                .build()
                .map_err(unreachable)?
                .get(url.clone()),
        )
        .await?;
        let next = response
            .headers()
            .get(LOCATION)
            .filter(|_| response.status().is_redirection());
        let Some(next) = next else {
            return Ok(response);
        };
        let next = url
            .join(&String::from_utf8_lossy(next.as_bytes()))
            .ok()
            .and_then(|next| Addresses::parse(next.as_str()));
        url = next.ok_or("It redirects to something that is not a web address.")?;
    }
    Err(format!("It redirects more than {MAX_REDIRECTS} times."))
}

async fn text(response: Response) -> Result<String, String> {
    if !response.status().is_success() {
        return Err(format!("The server answered HTTP {}.", response.status()));
    }
    let said = response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|said| said.to_str().ok())
        .unwrap_or_default()
        .to_lowercase();
    let (media_type, charset) = said.split_once("charset=").unwrap_or((&said, ""));
    let bytes = body(response).await?;
    if media_type.contains("pdf") {
        return extract::text("page.pdf", &bytes).await;
    }
    let encoding =
        encoding_rs::Encoding::for_label(charset.trim_matches(['"', ';', ' ']).as_bytes());
    let (text, ..) = encoding.unwrap_or(encoding_rs::UTF_8).decode(&bytes);
    extract::text(
        if media_type.contains("html") {
            "page.html"
        } else {
            "page.txt"
        },
        text.as_bytes(),
    )
    .await
}
