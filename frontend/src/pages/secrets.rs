//! The Secrets page: each ref, whether it resolves, and what uses it. Values go in, and never come
//! out.

use icondata_lu::{LuKeyRound, LuPlus, LuTrash2};
use leptos::ev;
use leptos::prelude::*;
use waypost_api::{Pasted, SecretStatus};
use waypost_frontend_logic::text::quoted;

use crate::api::{self, Work};
use crate::components::{
    Dialog, Empty, FormProblem, Icon, IconButton, Page, Question, Submit, TextField, UsedBy, each,
    loaded,
};

/// The name of the secret in the dialog; empty for a new one.
type Editing = RwSignal<Option<String>>;

#[component]
pub fn SecretsPage() -> impl IntoView {
    let secrets = api::resource(api::secrets::list);
    let editing = Editing::default();
    let add = move || {
        let open = move |_| editing.set(Some(String::new()));
        view! {
            <button type="button" class="button primary" on:click=open>
                <Icon icon=LuPlus />
                "Store a secret"
            </button>
        }
    };
    let content = move |secrets: Memo<Vec<SecretStatus>>| {
        let none = move || {
            let text = "A provider's key can come from a variable, from a file, or from a value \
                that is stored here, encrypted.";
            view! {
                <Empty icon=LuKeyRound title="No secrets yet" text>
                    {add()}
                </Empty>
            }
        };
        view! {
            <Show when=move || !secrets.read().is_empty() fallback=none>
                <ul class="card rows">
                    {each(
                        move || secrets.get(),
                        |secret| secret.reference.clone(),
                        move |secret| row(secret, editing),
                    )}
                </ul>
            </Show>
            {move || {
                editing.get().map(|name| view! {
                    <SecretDialog name secrets close=move || editing.set(None) />
                })
            }}
        }
    };
    view! {
        <Page
            title="Secrets"
            about="Where each key is kept, written as a reference such as env:NAME. No value can \
                   be read back."
            action=add
        >
            {loaded(secrets, content)}
        </Page>
    }
}

fn row(secret: Memo<SecretStatus>, editing: Editing) -> impl IntoView {
    let reference = secret.get().reference;
    let actions = reference.strip_prefix("store:").map(|name| {
        let name = StoredValue::new(name.to_owned());
        let delete = move |_| ask_to_delete(name.get_value(), &secret.read_untracked());
        view! {
            <button
                type="button"
                class="button"
                on:click=move |_| editing.set(Some(name.get_value()))
            >
                "Replace"
            </button>
            <IconButton icon=LuTrash2 label=format!("Delete {reference}") press=delete />
        }
    });
    let state = move || {
        if secret.read().resolves {
            view! { <span class="badge good">"found"</span> }
        } else {
            view! { <span class="badge bad">"not found"</span> }
        }
    };
    let other_users = move || {
        let secret = secret.get();
        if !secret.also_used_by.is_empty() {
            return Some(format!("Used by {}", secret.also_used_by.join(", ")));
        }
        secret.used_by.is_empty().then(|| "Not in use".to_owned())
    };
    view! {
        <li>
            <div>
                <p class="row">
                    <strong class="mono">{reference.clone()}</strong>
                    {state}
                </p>
                {move || {
                    secret.get().problem.map(|problem| view! { <p class="problem">{problem}</p> })
                }}
                <UsedBy collection="providers" names=Signal::derive(move || secret.get().used_by) />
                <span class="used-by">{other_users}</span>
            </div>
            <div class="actions">{actions}</div>
        </li>
    }
}

#[component]
fn SecretDialog(
    name: String,
    secrets: Memo<Vec<SecretStatus>>,
    close: impl Fn() + Copy + Send + 'static,
) -> impl IntoView {
    let is_new = name.is_empty();
    let title = if is_new {
        "Store a secret".to_owned()
    } else {
        format!("Replace store:{name}")
    };
    let name = RwSignal::new(name);
    let value = RwSignal::new(String::new());
    let work = Work::default();
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let name = name
            .get_untracked()
            .trim()
            .trim_start_matches("store:")
            .to_owned();
        let is_taken = secrets
            .read_untracked()
            .iter()
            .any(|secret| secret.reference == format!("store:{name}"));
        let value = Pasted::new(value.get_untracked());
        work.run(async move {
            if name.trim_matches('.').is_empty() {
                return Err(api::problem(Some("name"), "Enter a name."));
            }
            if is_new && is_taken {
                return Err(api::problem(
                    Some("name"),
                    format!("store:{name} exists. Use Replace to change its value."),
                ));
            }
            api::secrets::store(&name, value).await?;
            close();
            Ok(())
        });
    };
    view! {
        <Dialog title close>
            <form on:submit=submit>
                <div class="body">
                    <Show when=move || is_new>
                        <TextField label="Name" name="name" value=name work>
                            "Letters, digits and - _ ."
                        </TextField>
                    </Show>
                    <TextField label="Value" name="value" value work secret=true>
                        "It is stored encrypted, and never shown again."
                    </TextField>
                    <FormProblem work fields=&["name", "value"] />
                </div>
                <footer>
                    <button type="button" class="button" on:click=move |_| close()>
                        "Cancel"
                    </button>
                    <Submit work>"Store"</Submit>
                </footer>
            </form>
        </Dialog>
    }
}

fn ask_to_delete(name: String, secret: &SecretStatus) {
    let providers = (!secret.used_by.is_empty()).then(|| quoted(&secret.used_by));
    let users: Vec<_> = providers
        .into_iter()
        .chain(secret.also_used_by.clone())
        .collect();
    if !users.is_empty() {
        let text = format!(
            "It is used by {}. Give each another key first.",
            users.join(", ")
        );
        return Question::new(format!("store:{name} cannot be deleted"), text).show();
    }
    Question::new(
        format!("Delete store:{name}?"),
        "Nothing uses it. Its value cannot be brought back.",
    )
    .confirm("Delete", move || api::secrets::delete(&name));
}
