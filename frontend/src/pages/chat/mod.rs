//! The chat page: a new chat, or one with its turns.

mod attachments;
mod completion;
mod composer;
mod context;
mod draft;
mod header;
mod output;
mod overrule;
mod scroll;
mod turn;
mod unconfirmed;
mod who;

use icondata_lu::{LuRoute, LuServer};
use leptos::ev;
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde_json::json;
use uuid::Uuid;
use waypost_api::{
    AUTO, Chat, ChatSettings, Choices, Context, NewMessage, Provider, Run, RunKind, Status,
    Transcript, TurnId,
};

pub use self::composer::COMPOSER;
use self::composer::Composer;
use self::header::Header;
pub use self::output::Output;
use self::scroll::Scroller;
use self::turn::TurnView;
use self::unconfirmed::Unconfirmed;
use super::agents::TriageOffer;
use super::{AddLink, NotFound, path_parameter};
use crate::api::{self, Work};
use crate::browser::{self, href};
use crate::components::{Empty, loaded, set_title};
use crate::storage;

/// Earlier turns are fetched on request, so that a long chat opens and streams as fast as a short one.
const TURNS_AT_A_TIME: usize = 30;

/// What the parts of an open chat share.
#[derive(Clone, Copy)]
struct OpenChat {
    id: Uuid,
    running: Memo<Option<Uuid>>,
    context: Memo<Option<Context>>,
    /// The last run whose end was seen, which the transcript may not show yet.
    ended: RwSignal<Option<Uuid>>,
    following: RwSignal<bool>,
    /// A choice in the picker that the server may not have yet.
    picked: RwSignal<Option<ChatSettings>>,
    /// Its problem shows above the composer.
    work: Work,
}

impl OpenChat {
    async fn send(self, message: NewMessage) -> api::Result<Uuid> {
        self.save_pick().await?;
        send(self.id, message).await?;
        self.following.try_set(true);
        Ok(self.id)
    }

    fn send_version(self, message: NewMessage) {
        self.work.run(async move {
            let unconfirmed = Unconfirmed::of_versions(self.id);
            self.send(unconfirmed.begin(message)).await?;
            unconfirmed.confirm();
            browser::focus_soon(COMPOSER);
            Ok(())
        });
    }

    async fn save_pick(self) -> api::Result<()> {
        let Some(picked) = self.picked.try_get_untracked().flatten() else {
            return Ok(());
        };
        let saved = api::patch(&format!("/chats/{}", self.id), &picked).await;
        self.picked
            .try_update(|now| now.take_if(|now| *now == picked));
        saved
    }

    /// For what must neither wait for a send nor hold one up.
    fn beside(self, work: impl Future<Output = api::Result<()>> + 'static) {
        spawn_local(async move {
            _ = work
                .await
                .map_err(|problem| self.work.problem.try_set(Some(problem)))
        });
    }
}

async fn send(chat: Uuid, message: NewMessage) -> api::Result<TurnId> {
    api::post(&format!("/chats/{chat}/messages"), &message).await
}

/// Creates a chat, and sends its first message. If the reply to that is lost, the message may have arrived, so the chat
/// stays and the next try at the same message goes there.
async fn start_chat(settings: &ChatSettings, message: NewMessage) -> api::Result<Uuid> {
    const STARTED: &str = "draft.started";
    let key = message.idempotency_key.clone().unwrap_or_default();
    let started = storage::recall(STARTED)
        .and_then(|started| started.strip_prefix(&key)?.trim().parse::<Uuid>().ok());
    let chat = match started {
        Some(chat) => chat,
        None => api::post::<Chat>("/chats", settings).await?.id,
    };
    storage::remember(STARTED, &format!("{key} {chat}"));
    let sent = async {
        // Another agent or route may have been chosen since the first try.
        if started.is_some() {
            api::patch(&format!("/chats/{chat}"), settings).await?;
        }
        send(chat, message).await
    };
    let sent = sent.await;
    if sent
        .as_ref()
        .is_err_and(|problem| problem.code == api::UNREACHABLE)
    {
        return sent.map(|_| chat);
    }
    storage::remember(STARTED, "");
    if sent.is_err() {
        delete_if_empty(chat).await;
    }
    sent.map(|_| chat)
}

/// A refused first message leaves no empty chat behind.
async fn delete_if_empty(chat: Uuid) {
    let path = format!("/chats/{chat}");
    if api::get::<Transcript>(&path)
        .await
        .is_ok_and(|transcript| transcript.turns.is_empty())
    {
        let _ = api::delete(&path).await;
    }
}

#[component]
pub fn NewChatPage() -> impl IntoView {
    set_title("New chat");
    let drafted = storage::recall("who").and_then(|who| serde_json::from_str(&who).ok());
    let (work, settings) = (
        Work::default(),
        RwSignal::<ChatSettings>::new(drafted.unwrap_or_default()),
    );
    let choose = move |chosen| {
        storage::remember("who", &json!(chosen).to_string());
        settings.set(chosen);
    };
    let begin = move |message: NewMessage| {
        let settings = settings.get_untracked();
        async move {
            let chat = start_chat(&settings, message).await?;
            // Of all choices, only Auto suits the next chat as well.
            let next = ChatSettings {
                agent: settings.agent.filter(|agent| agent == AUTO),
                ..ChatSettings::default()
            };
            storage::remember("who", &json!(next).to_string());
            Ok(chat)
        }
    };
    let set_up = api::resource(|| async {
        let can_answer = !api::get::<Choices>("/choices").await?.routes.is_empty();
        Ok((
            can_answer
                || !browser::is_admin()
                || !api::list::<Provider>("/providers").await?.is_empty(),
            can_answer,
        ))
    });
    let greeting = |set_up: Memo<(bool, bool)>| {
        move || {
            match set_up.get() {
            (false, _) => view! {
                <Empty
                    icon=LuServer
                    title="Add a provider to begin"
                    text="Connect OpenAI, Ollama or any compatible endpoint. Its cheapest model will answer here."
                >
                    <AddLink path="/providers?new">"Add a provider"</AddLink>
                </Empty>
            }
            .into_any(),
            (true, false) if !browser::is_admin() => view! { <Empty icon=LuRoute title="No model can answer yet" text="An admin has to add a provider first." /> }
            .into_any(),
            (true, false) => view! {
                <Empty icon=LuRoute title="No route has a model" text="A message goes down a route to reach a model.">
                    <a class="button primary" href=href("/routes")>
                        "Open the routes"
                    </a>
                </Empty>
            }
            .into_any(),
            (true, true) => view! {
                <div class="greeting">
                    <h2>"What do you want to ask?"</h2>
                    <p class="muted">
                        "Every answer comes with a receipt: who answered, why, what it read and what it cost."
                    </p>
                </div>
                <TriageOffer can_dismiss=true />
            }
            .into_any(),
        }
        }
    };
    view! {
        <div class="chat">
            <h1 class="unseen">"New chat"</h1>
            <div class="opening">{loaded(set_up, greeting)}</div>
            <Composer draft_key="new".to_owned() settings choose send=begin work />
        </div>
    }
}

#[component]
pub fn ChatPage() -> impl IntoView {
    let id = path_parameter("id");
    move || {
        let Some(id) = id.get().and_then(|id| id.parse::<Uuid>().ok()) else {
            return NotFound().into_any();
        };
        // Once a turn is shown it stays, however many follow.
        let from = RwSignal::new(usize::MAX);
        let transcript = api::resource(move || {
            let path = format!("/chats/{id}?last={TURNS_AT_A_TIME}&from={}", from.get());
            async move {
                let transcript: Transcript = api::get(path).await?;
                from.try_update_untracked(|from| *from = transcript.earlier_turns.min(*from));
                Ok(transcript)
            }
        });
        let is_gone = Memo::new(
            move |_| matches!(&*transcript.read(), Some(Err(problem)) if problem.code == "not_found"),
        );
        // Keyed, so that another chat gets new elements, with their own scroll position and focus.
        let conversation = move |transcript| view! { <Conversation transcript from /> };
        let chat = move |_| view! { <div class="chat">{loaded(transcript, conversation)}</div> };
        view! {
            <Show when=move || !is_gone.get() fallback=NotFound>
                <For each=move || [id] key=|id| *id children=chat />
            </Show>
        }
        .into_any()
    }
}

#[component]
fn Conversation(transcript: Memo<Transcript>, from: RwSignal<usize>) -> impl IntoView {
    let (id, ended) = (transcript.read_untracked().chat.id, RwSignal::new(None));
    let running = Memo::new(move |_| {
        let transcript = transcript.read();
        let last = transcript
            .turns
            .iter()
            .rfind(|turn| turn.run.kind == RunKind::Turn)
            .map(|turn| (turn.run.id, turn.run.status))?;
        (last.1 == Status::Running && ended.get() != Some(last.0)).then_some(last.0)
    });
    let (work, context) = (
        Work::default(),
        Memo::new(move |_| transcript.read().context.clone()),
    );
    let open = OpenChat {
        id,
        running,
        context,
        ended,
        following: RwSignal::new(true),
        picked: RwSignal::new(None),
        work,
    };
    let chat = Memo::new(move |_| transcript.read().chat.clone());

    let title_run = Memo::new(move |_| transcript.read().title_run_id);
    Effect::new(move |_| {
        title_run
            .get()
            .map(|run| api::follow(run, RwSignal::default(), |_| api::refresh()))
    });
    // “Still answering” no longer holds.
    Effect::watch(
        move || running.get(),
        move |run, _, _| _ = run.is_none().then(|| work.problem.set(None)),
        false,
    );

    let stop = move || {
        if let Some(run) = running.get_untracked() {
            open.beside(async move {
                api::post::<Run>(&format!("/runs/{run}/stop"), &json!({}))
                    .await
                    .map(drop)
            });
        }
    };
    let escape = window_event_listener(ev::keydown, move |event| {
        let has_own_meaning = document()
            .query_selector("dialog[open], input:focus")
            .is_ok_and(|found| found.is_some());
        if event.key() == "Escape"
            && !event.is_composing()
            && !event.default_prevented()
            && !has_own_meaning
        {
            stop();
        }
    });
    on_cleanup(move || escape.remove());

    let settings = Signal::derive(move || chat.read().settings());
    let choose = move |chosen| {
        open.picked.set(Some(chosen));
        open.beside(open.save_pick());
    };

    let first_shown = Memo::new(move |_| transcript.read().earlier_turns);
    let shown = move || transcript.read().turns.clone();
    let show_earlier = move |_| {
        open.following.set(false);
        from.set(first_shown.get_untracked().saturating_sub(TURNS_AT_A_TIME));
    };
    view! {
        <Header chat open />
        <Scroller following=open.following streaming=Signal::derive(move || running.get().is_some())>
            <Show when=move || first_shown.get() != 0>
                <button type="button" class="button earlier" on:click=show_earlier>
                    "Show earlier messages"
                </button>
            </Show>
            <For
                each=shown
                key=|turn| (turn.run.id, turn.versions.len())
                children=move |turn| view! { <TurnView turn chat=open /> }
            />
        </Scroller>
        <Composer
            draft_key=id.to_string()
            settings
            choose
            send=move |message| open.send(message)
            work
            stop=Signal::derive(move || running.get().is_some())
            on_stop=Callback::new(move |()| stop())
        />
    }
}
