//! `waypost ask`: one turn of a chat, through the same endpoints as the browser's.

use std::time::Duration;

use anyhow::Result;
use futures_util::StreamExt;
use reqwest::Method;
use serde_json::json;
use sse_stream::{Sse, SseStream};
use uuid::Uuid;
use waypost_api::{Chat, ChatSettings, Finish, NewMessage, Part, Run, Status, TurnId};
use waypost_core::field;

use super::client::{Client, Server};
use super::exit::Exit;
use super::terminal::{note, piped, print, print_json};

const TITLE_CHARS: usize = 60;
/// Of a stream that was cut, a second apart. The turn goes on meanwhile.
const RESUMES: u8 = 5;

#[derive(clap::Args)]
pub struct Ask {
    /// The question. What is piped in follows it, or is the question
    question: Vec<String>,
    /// Who answers, or “auto” [default: the default agent]
    #[arg(short, long, value_name = "NAME")]
    agent: Option<String>,
    /// A route to use in place of the agent's own
    #[arg(short, long, value_name = "NAME")]
    route: Option<String>,
    /// Go on with the chat that an earlier receipt names
    #[arg(short, long, value_name = "ID", conflicts_with_all = ["agent", "route"])]
    chat: Option<Uuid>,
    /// Print the whole run as JSON when it has ended
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    server: Server,
}

impl Ask {
    pub async fn run(self) -> Result<()> {
        let client = self.server.connect()?;
        let id = self.send(&client, self.text()?).await?;
        let mut output = Output {
            is_shown: !self.json,
            position: 0,
            ends_line: true,
        };
        let (followed, was_stopped) = tokio::select! {
            followed = output.follow(&client, id) => (Some(followed), false),
            _ = tokio::signal::ctrl_c() => (None, true),
        };
        let run = match followed {
            Some(Ok(run)) => run,
            // Nobody reads the rest, so it is not paid for.
            _ => {
                let stopped = client.post(&format!("runs/{id}/stop"), &json!({})).await;
                followed.unwrap_or(stopped)?
            }
        };
        if self.json {
            print_json(&run)?;
        } else {
            print(if output.ends_line { "" } else { "\n" })?;
            note(&receipt(&run));
        }
        match run.status {
            Status::Done => Ok(()),
            _ if was_stopped => Err(Exit::Stopped.because("Stopped.")),
            status => {
                Err(Exit::Failed.because(run.error.unwrap_or(format!("The run was {status}."))))
            }
        }
    }

    fn text(&self) -> Result<String> {
        let piped = piped()?;
        let question = self.question.join(" ");
        let parts: Vec<_> = [&question, &piped]
            .into_iter()
            .map(|part| part.trim_end())
            .filter(|part| !part.is_empty())
            .collect();
        Some(parts.join("\n\n"))
            .filter(|text| !text.is_empty())
            .ok_or_else(|| Exit::Usage.because("Give a question, or pipe one in."))
    }

    /// A new chat is given its title, so that no model is paid to write one.
    async fn send(&self, client: &Client, text: String) -> Result<Uuid> {
        let title = Some(field::excerpt(&text, TITLE_CHARS));
        let settings = ChatSettings {
            agent: self.agent.clone(),
            route: self.route.clone(),
            title,
            endless: false,
        };
        let chat = match self.chat {
            Some(chat) => chat,
            None => client.post::<Chat>("chats", &settings).await?.id,
        };
        let sent = client
            .post::<TurnId>(
                &format!("chats/{chat}/messages"),
                &NewMessage {
                    text,
                    ..NewMessage::default()
                },
            )
            .await;
        if sent.is_err() && self.chat.is_none() {
            let _ = client.open(Method::DELETE, &format!("chats/{chat}")).await;
        }
        Ok(sent?.run_id)
    }
}

struct Output {
    is_shown: bool,
    position: usize,
    ends_line: bool,
}

impl Output {
    async fn follow(&mut self, client: &Client, run: Uuid) -> Result<Run> {
        let mut resumes = 0;
        while resumes < RESUMES {
            if let Ok(response) = client
                .open(
                    Method::GET,
                    &format!("runs/{run}/events?after={}", self.position),
                )
                .await
            {
                let mut events = SseStream::from_bytes_stream(response.bytes_stream());
                while let Some(Ok(Sse {
                    id, event, data, ..
                })) = events.next().await
                {
                    let (Some(id), Some(data)) = (id, data) else {
                        continue;
                    };
                    if event.as_deref() == Some("end") {
                        return Ok(serde_json::from_str(&data)?);
                    }
                    if let (true, Ok(Part::Text { text })) =
                        (self.is_shown, serde_json::from_str(&data))
                    {
                        print(&text)?;
                        self.ends_line = text.ends_with('\n');
                    }
                    (self.position, resumes) = (id.parse()?, 0);
                }
            }
            resumes += 1;
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Err(Exit::Unreachable.because(format!(
            "The connection was lost. `waypost runs {run}` shows how the run ended."
        )))
    }
}

fn receipt(run: &Run) -> String {
    let was_cut = run
        .steps
        .last()
        .is_some_and(|step| step.finish == Some(Finish::Length));
    let marks = [
        run.failed_over().then(|| "failed over".to_owned()),
        was_cut.then(|| "cut at the length limit".to_owned()),
        run.chat_id.map(|chat| format!("chat {chat}")),
    ];
    run.receipt()
        .into_iter()
        .chain(marks.into_iter().flatten())
        .collect::<Vec<_>>()
        .join(" · ")
}
