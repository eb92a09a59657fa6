//! Commands. Each is a turn that code answers: it asks no model, waits for no other turn, and is never context.

use uuid::Uuid;
use waypost_api::{
    AUTO, ApprovalAnswer, Chat, ChatSettings, Command, CommandLine, Part, RunKind, Scope, Tier,
};
use waypost_core::error::Result;
use waypost_core::field::{excerpt, storable};
use waypost_runs::NewRun;
use waypost_store::auth::{Access, Caller};

use super::reports::{plain, runs_text};
use super::turn::{NewTurn, head_of};
use super::{Chats, lock};

impl Chats {
    /// Gives the id of its run, which has ended.
    pub(super) async fn command(
        &self,
        by: &Caller,
        chat: Uuid,
        text: &str,
        line: CommandLine<'_>,
        origin: Option<Uuid>,
    ) -> Result<Uuid> {
        let settings = lock(&mut *self.pool.acquire().await?, by.id, chat).await?;
        let reply = self.obey(by, &settings, line).await?;

        let mut tx = self.pool.begin().await?;
        lock(&mut tx, by.id, chat).await?;
        let new = NewRun {
            by,
            kind: RunKind::Command,
            chat: Some(chat),
            agent: None,
            route: None,
        };
        let (run, parent, text) = (
            self.runs.start(&mut tx, new).await?,
            head_of(&mut tx, chat).await?,
            storable(text),
        );
        let (id, clears) = (run.id(), line == CommandLine::Slash(Command::New, ""));
        NewTurn {
            run: id,
            chat,
            parent,
            text: &text,
            subject: &text,
            attachments: &[],
            clears,
            origin,
        }
        .store(&mut tx)
        .await?;
        tx.commit().await?;
        run.note_tier(
            Tier::Command,
            "Code answered this command, so it cost nothing.".to_owned(),
        );
        let outcome = run.emit(vec![Part::text(reply)]).await;
        run.finish(outcome).await.map(|()| id)
    }

    async fn obey(&self, by: &Caller, chat: &Chat, line: CommandLine<'_>) -> Result<String> {
        let (command, rest) = match line {
            CommandLine::Unknown(word) => {
                return Ok(format!("There is no command `/{word}`.\n\n{}", help(by)));
            }
            CommandLine::Bare(command) => (command, ""),
            CommandLine::Slash(command, rest) => (command, rest),
        };
        by.require(Access::to_command(command))?;
        match command {
            // The bare word is easily said to a model, so it never engages the kill switch.
            Command::Stop if line == CommandLine::Bare(Command::Stop) => {
                self.stop_answer_or_own_runs(by, chat).await
            }
            Command::Agent => self.choose_agent(by, chat, rest).await,
            Command::Approve | Command::Deny => self.answer_approval(by, command, rest).await,
            _ if !rest.is_empty() => Ok(format!(
                "Nothing was done: `/{command}` takes no words after it. Send it alone."
            )),
            Command::Status => self.status_report(by, chat).await,
            Command::Cost => self.cost_report(by, chat).await,
            Command::Stop if by.may(Scope::Admin) => self.engage_kill_switch(by).await,
            Command::Stop => self.stop_own_runs(by).await,
            Command::Resume => self.resume(by).await,
            Command::New => {
                sqlx::query!(
                    "UPDATE chats SET agent = NULL WHERE id = $1 AND auto",
                    chat.id
                )
                .execute(&self.pool)
                .await?;
                Ok("The chat begins afresh. No model sees what was said before this.".to_owned())
            }
            Command::Help => Ok(help(by)),
        }
    }

    async fn stop_answer_or_own_runs(&self, by: &Caller, chat: &Chat) -> Result<String> {
        let running = waypost_runs::running_in(&mut *self.pool.acquire().await?, chat.id).await?;
        let Some((answer, _)) = running.into_iter().find(|(_, kind)| *kind == RunKind::Turn) else {
            return self.stop_own_runs(by).await;
        };
        self.runs.stop(by.id, answer).await?;
        Ok("The answer was stopped. Nothing else was.".to_owned())
    }

    async fn stop_own_runs(&self, by: &Caller) -> Result<String> {
        Ok(match &self.runs.stop_all(by.run_reader()).await?[..] {
            [] => "Nothing of yours was running.".to_owned(),
            stopped => format!("Stopped: {}.", runs_text(stopped)),
        })
    }

    async fn engage_kill_switch(&self, by: &Caller) -> Result<String> {
        let stopped = match &self.runs.set_kill_switch(&by.actor(), true).await?[..] {
            [] => "Nothing was running".to_owned(),
            stopped => format!("Stopped: {}", runs_text(stopped)),
        };
        Ok(format!(
            "**The kill switch is engaged.** {stopped}. No model is asked, for anyone, until an admin sends `/resume`."
        ))
    }

    async fn resume(&self, by: &Caller) -> Result<String> {
        let reply = if !self.runs.kill_switch().await?.engaged {
            "The kill switch is not engaged, so there is nothing to resume."
        } else if by.may(Scope::Admin) {
            self.runs.set_kill_switch(&by.actor(), false).await?;
            "**The kill switch is released.** Models answer again, and missions go on. Nothing else that it stopped does."
        } else {
            "The kill switch stays engaged: only an admin can release it."
        };
        Ok(reply.to_owned())
    }

    async fn answer_approval(&self, by: &Caller, command: Command, typed: &str) -> Result<String> {
        let (number, reason) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let (number, approve) = (
            number
                .trim_matches(|c: char| "#.,:".contains(c))
                .parse()
                .ok(),
            command == Command::Approve,
        );
        // Words after an approval could be a condition, which nothing would heed.
        let Some(id) = number.filter(|_| !approve || reason.is_empty()) else {
            return Ok(format!(
                "Nothing was done: send `{}`, with the number that the mission gave.",
                command.usage()
            ));
        };
        Ok(
            match self
                .tools
                .answer_approval(
                    by,
                    id,
                    ApprovalAnswer {
                        approve,
                        reason: Some(reason.to_owned()),
                    },
                )
                .await
            {
                Ok(approval) => format!(
                    "That call of **{}** is {}.",
                    plain(&approval.tool),
                    if approve { "approved" } else { "denied" }
                ),
                Err(error) => format!("Nothing was done. {}", plain(&error.message)),
            },
        )
    }

    async fn choose_agent(&self, by: &Caller, chat: &Chat, typed: &str) -> Result<String> {
        let agents = self.agents.choices().await?.agents;
        let wanted = excerpt(typed.trim_matches(['"', '“', '”', '\'']), 64);
        let mut names = agents.iter().map(|agent| agent.name.as_str()).chain([AUTO]);
        let Some(name) = names.find(|name| name.to_lowercase() == wanted.to_lowercase()) else {
            let opening = match wanted.is_empty() {
                true => "Send `/agent` with a name.".to_owned(),
                false => format!("There is no enabled agent “{}”.", plain(&wanted)),
            };
            let lines = agents.iter().map(|agent| {
                format!(
                    "- **{}** {}\n",
                    plain(&agent.name),
                    plain(&agent.description)
                )
            });
            return Ok(format!(
                "{opening}\n\n{}- **{AUTO}** Your next message chooses.",
                lines.collect::<String>()
            ));
        };
        self.change(by.id, chat.id, |saved| {
            Ok(ChatSettings {
                agent: Some(name.to_owned()),
                ..saved.clone()
            })
        })
        .await?;
        Ok(match name {
            AUTO => "Your next message chooses the agent.".to_owned(),
            name => format!("**{}** answers from here on.", plain(name)),
        })
    }
}

fn help(by: &Caller) -> String {
    let line = |command: &Command| {
        format!(
            "- `{}` {}\n",
            command.usage(),
            command.about(by.may(Scope::Admin))
        )
    };
    format!(
        "{}\nCommands cost nothing. `status`, `cost`, `stop` and `resume` also work without the slash. \
         Without the slash, `stop` ends only this chat's answer, or your own runs if there is none.",
        Command::ALL.iter().map(line).collect::<String>()
    )
}

#[cfg(test)]
mod tests {
    #[test]
    fn fuzz_only_a_slash_or_a_bare_word_is_a_command() {
        waypost_fuzz::text(&["/agent Küche", " STOP! ", "/deny 7 too İ"], |text| {
            assert!(
                waypost_api::CommandLine::read(text).is_none()
                    || text.contains('/')
                    || text
                        .split_whitespace()
                        .filter(|word| word.contains(char::is_alphabetic))
                        .count()
                        == 1
            );
        });
    }
}
