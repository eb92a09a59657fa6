//! The audit trail: who changed what, newest first.

use leptos::prelude::*;
use waypost_api::{AuditAction, AuditEntry, Difference, FieldChange, Page};

use crate::components::{Select, each, loaded};
use crate::{api, browser};

const KINDS: [&str; 18] = [
    "provider",
    "route",
    "agent",
    "secret",
    "source",
    "skill",
    "check",
    "MCP server",
    "tool settings",
    "turn settings",
    "decision settings",
    "named decision",
    "channel",
    "kill switch",
    "budgets",
    "prices",
    "member",
    "key",
];

#[component]
pub fn AuditCard() -> impl IntoView {
    let (kind, pages) = (RwSignal::new(String::new()), RwSignal::new(1));
    let trail = api::resource(move || {
        api::pages::<AuditEntry>(format!("/audit?kind={}", kind.get()), pages.get())
    });
    let list = move |trail: Memo<Page<AuditEntry>>| {
        view! {
            <Show
                when=move || !trail.read().items.is_empty()
                fallback=|| view! { <p class="hint">"No changes yet."</p> }
            >
                <ul class="rows audit">
                    {each(move || trail.get().items, |entry| entry.id, |entry| row(entry.get()))}
                </ul>
            </Show>
            <Show when=move || trail.read().next.is_some()>
                <button type="button" class="button earlier" on:click=move |_| *pages.write() += 1>
                    "Show more"
                </button>
            </Show>
        }
    };
    let mut options = vec![(String::new(), "Any kind".to_owned())];
    options.extend(KINDS.map(|kind| (kind.to_owned(), kind.to_owned())));
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Audit trail"</h2>
                    <p class="muted">"Every change of configuration. The value of a secret is never part of it."</p>
                </div>
                <div>
                    <Select label="Filter by kind" options value=kind set=move |chosen| kind.set(chosen) />
                </div>
            </header>
            {loaded(trail, list)}
        </section>
    }
}

fn row(
    AuditEntry {
        at,
        who,
        via,
        action,
        kind,
        name,
        changes,
        ..
    }: AuditEntry,
) -> impl IntoView {
    let via = via.map(|via| format!("With {via} · ")).unwrap_or_default();
    difference(
        who,
        Difference {
            action,
            kind,
            name,
            changes,
        },
        via + &browser::day_and_time(at),
    )
}

pub fn difference(
    who: String,
    Difference {
        action,
        kind,
        name,
        changes,
    }: Difference,
    hint: String,
) -> impl IntoView {
    let change = move |change: FieldChange| {
        let [before, after] = change.texts();
        view! {
            <dt>{change.field}</dt>
            <dd>
                {(action != AuditAction::Added).then(|| view! { <del>{before}</del> })}
                {(action == AuditAction::Changed).then_some(" → ")}
                {(action != AuditAction::Removed).then(|| view! { <ins>{after}</ins> })}
            </dd>
        }
    };
    view! {
        <li>
            <details open=action == AuditAction::Changed>
                <summary>
                    <span>
                        <strong>{who}</strong>
                        {format!(" {action} the {kind} ")}
                        <strong>{name}</strong>
                    </span>
                    <span class="hint">{hint}</span>
                </summary>
                <dl>{changes.into_iter().flat_map(FieldChange::narrowed).map(change).collect_view()}</dl>
            </details>
        </li>
    }
}
