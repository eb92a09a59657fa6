//! One folder of a source. In a source of uploads, an admin adds and deletes files here.

use icondata_lu::{LuDownload, LuFileText, LuFolder, LuTrash2};
use leptos::prelude::*;
use waypost_api::{Listed, Page, Source};

use super::uploads::Uploads;
use crate::api;
use crate::browser::{counted, document_href, encode, folder_href, is_admin, path_of};
use crate::components::{Empty, Icon, IconButton, Question, each, loaded};

#[component]
pub fn Folder(source: String, path: String) -> impl IntoView {
    let (pages, uploads) = (RwSignal::new(1), Uploads::new(&source, &path));
    let data = api::resource(move || {
        let listing = api::pages(
            format!(
                "/documents?source={}&path={}",
                encode(&source),
                encode(&path)
            ),
            pages.get(),
        );
        let about = path_of("sources", &source);
        async move {
            Ok((
                listing.await?,
                is_admin() && api::get::<Source>(about).await?.settings.path.is_none(),
            ))
        }
    });
    loaded(data, move |data: Memo<(Page<Listed>, bool)>| {
        let can_change = data.read().1;
        let empty = || view! { <Empty icon=LuFolder title="No documents" text="Nothing here has been read yet." /> };
        view! {
            {can_change
                .then(|| {
                    view! {
                        <div class="row">{uploads.button()}</div>
                        {uploads.report()}
                    }
                })}
            <Show when=move || !data.read().0.items.is_empty() fallback=empty>
                <ul class="rows card">
                    {each(
                        move || data.get().0.items,
                        |one| (one.path.clone(), one.documents),
                        move |one| row(one.get(), can_change),
                    )}
                </ul>
            </Show>
            <Show when=move || data.read().0.next.is_some()>
                <button type="button" class="button earlier" on:click=move |_| *pages.write() += 1>
                    "Show more"
                </button>
            </Show>
        }
    })
}

pub fn row(
    Listed {
        source,
        path,
        documents,
    }: Listed,
    can_change: bool,
) -> impl IntoView {
    let name = path
        .rsplit('/')
        .next()
        .filter(|name| !name.is_empty())
        .unwrap_or(&source)
        .to_owned();
    let (icon, target) = if documents.is_some() {
        (LuFolder, folder_href(&source, &path))
    } else {
        (LuFileText, document_href(&source, &path))
    };
    let actions = (can_change && documents.is_none()).then(|| {
        let file = format!(
            "{}/files?path={}",
            path_of("sources", &source),
            encode(&path)
        );
        let (url, label) = (api::url(&file), format!("Download {name}"));
        let question = Question::new(
            format!("Delete {name}?"),
            "Waypost's copy cannot be brought back.",
        );
        view! {
            <div class="actions">
                <a class="icon-button" href=url download aria-label=label.clone() title=label>
                    <Icon icon=LuDownload />
                </a>
                <IconButton
                    icon=LuTrash2
                    label=format!("Delete {name}")
                    press=move |_| question.clone().ask_to("Delete", &file)
                />
            </div>
        }
    });
    view! {
        <li class="listed">
            <a href=target>
                <Icon icon />
                {name}
            </a>
            {documents
                .map(|count| view! { <span class="hint">{counted(count.unsigned_abs() as usize, "document")}</span> })}
            {actions}
        </li>
    }
}
