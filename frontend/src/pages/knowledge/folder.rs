//! One folder of a source. In a source of uploads, an admin adds and deletes files here.

use icondata_lu::{LuDownload, LuFileText, LuFolder, LuTrash2};
use leptos::prelude::*;
use waypost_api::{ListingEntry, Page};

use super::uploads::Uploads;
use crate::api;
use crate::browser::{counted, document_href, folder_href, is_admin};
use crate::components::{Empty, Icon, IconButton, Question, ShowMore, each, loaded};

#[derive(Clone, PartialEq)]
struct Listing {
    page: Page<ListingEntry>,
    access: FileAccess,
}

#[derive(Clone, Copy, PartialEq)]
pub enum FileAccess {
    ReadOnly,
    /// Files can be added and deleted. Only an admin can do so, and only in a source of uploads.
    Editable,
}

async fn read_listing(source: String, folder: String, pages: usize) -> api::Result<Listing> {
    let page = api::knowledge::list_folder(&source, &folder, pages).await?;
    let can_change = is_admin()
        && api::knowledge::get_source(&source)
            .await?
            .settings
            .path
            .is_none();
    let access = if can_change {
        FileAccess::Editable
    } else {
        FileAccess::ReadOnly
    };
    Ok(Listing { page, access })
}

#[component]
pub fn Folder(source: String, path: String) -> impl IntoView {
    let pages = RwSignal::new(1);
    let uploads = Uploads::new(&source, &path);
    let listing = api::resource(move || read_listing(source.clone(), path.clone(), pages.get()));
    let empty = || {
        view! {
            <Empty icon=LuFolder title="No documents" text="Nothing here has been read yet." />
        }
    };
    loaded(listing, move |listing: Memo<Listing>| {
        let access = listing.read().access;
        let upload_controls = (access == FileAccess::Editable).then(|| {
            view! {
                <div class="row">{uploads.button()}</div>
                {uploads.report()}
            }
        });
        view! {
            {upload_controls}
            <Show when=move || !listing.read().page.items.is_empty() fallback=empty>
                <ul class="rows card">
                    {each(
                        move || listing.get().page.items,
                        |entry| (entry.path.clone(), entry.documents),
                        move |entry| row(entry.get(), access),
                    )}
                </ul>
            </Show>
            <ShowMore has_more=move || listing.read().page.next.is_some() pages />
        }
    })
}

pub fn row(entry: ListingEntry, access: FileAccess) -> impl IntoView {
    let ListingEntry {
        source,
        path,
        documents,
    } = entry;
    let name = path
        .rsplit('/')
        .next()
        .filter(|name| !name.is_empty())
        .unwrap_or(&source)
        .to_owned();
    let is_folder = documents.is_some();
    let icon = if is_folder { LuFolder } else { LuFileText };
    let target = if is_folder {
        folder_href(&source, &path)
    } else {
        document_href(&source, &path)
    };
    let actions = (access == FileAccess::Editable && !is_folder).then(|| {
        let url = api::knowledge::file_url(&source, &path);
        let label = format!("Download {name}");
        let question = Question::new(
            format!("Delete {name}?"),
            "Waypost's copy cannot be brought back.",
        );
        let delete_file = move || api::knowledge::delete_file(&source, &path);
        let delete = move |_| question.clone().confirm("Delete", delete_file.clone());
        view! {
            <div class="actions">
                <a class="icon-button" href=url download aria-label=label.clone() title=label>
                    <Icon icon=LuDownload />
                </a>
                <IconButton icon=LuTrash2 label=format!("Delete {name}") press=delete />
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
                .map(|count| view! {
                    <span class="hint">{counted(count.unsigned_abs() as usize, "document")}</span>
                })}
            {actions}
        </li>
    }
}
