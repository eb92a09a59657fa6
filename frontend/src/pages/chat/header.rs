//! A chat's title, and what can be done with the chat as a whole.

use icondata_lu::{LuDownload, LuPencil, LuTrash2};
use leptos::prelude::*;
use waypost_api::Chat;

use super::open_chat::OpenChat;
use crate::components::{Icon, IconButton, Question, Switch, set_title};
use crate::{api, browser};

#[component]
pub(super) fn Header(chat: Memo<Chat>, open: OpenChat) -> impl IntoView {
    let id = chat.read_untracked().id;
    let title = move || chat.read().shown_title().to_owned();
    Effect::new(move || set_title(&title()));
    let rename = move |_| {
        let save = move |title: String| api::chats::rename(id, &title);
        Question::new("Rename the chat", "")
            .with_field("Title", untrack(title))
            .ask("Rename", save);
    };
    let delete = move |_| {
        let text = format!(
            "“{}” and all that was said in it will be erased. Its spend stays on record.",
            untrack(title)
        );
        Question::new("Delete this chat?", text).ask("Delete", move |_| async move {
            api::chats::delete(id).await?;
            browser::navigate_replacing("/");
            super::draft::Draft::forget(id);
            Ok(())
        });
    };
    let set_endless = move |endless| open.run_in_background(api::chats::set_endless(id, endless));
    let export = api::chats::export_url(id);
    let name = "Export as Markdown";
    view! {
        <header>
            <h1>{title}</h1>
            <label
                class="endless"
                title="The model sees only recent messages, so the chat can go on without end"
            >
                "Recent only"
                <Switch
                    label="Recent only (endless chat)"
                    on=Signal::derive(move || chat.read().endless)
                    set=set_endless
                />
            </label>
            <IconButton icon=LuPencil label="Rename the chat" press=rename />
            <a class="icon-button" href=export download="" aria-label=name title=name>
                <Icon icon=LuDownload />
            </a>
            <IconButton icon=LuTrash2 label="Delete the chat" press=delete />
        </header>
    }
}
