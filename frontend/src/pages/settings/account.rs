//! One's own password and logins.

use leptos::ev;
use leptos::prelude::*;
use waypost_api::{Me, NewPassword, Pasted};

use crate::api::{self, Work};
use crate::components::{FormProblem, Submit, TextField, loaded};

#[component]
pub fn AccountCards() -> impl IntoView {
    loaded(api::resource(api::account::get), |me| {
        (password(me), logins(me))
    })
}

fn password(me: Memo<Me>) -> impl IntoView {
    let current = RwSignal::new(String::new());
    let new = RwSignal::new(String::new());
    let work = Work::default();
    let changed = RwSignal::new(false);
    let submit = move |event: ev::SubmitEvent| {
        event.prevent_default();
        let passwords = NewPassword {
            current_password: Pasted::new(current.get_untracked()),
            password: Pasted::new(new.get_untracked()),
        };
        work.run(async move {
            api::account::change_password(&passwords).await?;
            current.try_set(String::new());
            new.try_set(String::new());
            changed.try_set(true);
            Ok(())
        });
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Password"</h2>
                    <p class="muted">
                        {move || {
                            format!("You are logged in as {}. A new password ends your other \
                                logins.", me.read().name)
                        }}
                    </p>
                </div>
            </header>
            <form class="inline" on:submit=submit on:input=move |_| changed.set(false)>
                <input autocomplete="username" hidden value=move || me.get().name />
                <TextField
                    label="Current password"
                    name="current_password"
                    value=current
                    work
                    secret=true
                    autocomplete="current-password"
                />
                <TextField label="New password" name="password" value=new work secret=true />
                <p class="row">
                    <Submit work>"Change the password"</Submit>
                    <span class="hint" role="status">
                        {move || changed.get().then_some("Changed")}
                    </span>
                </p>
            </form>
            <FormProblem work fields=&["current_password", "password"] />
        </section>
    }
}

fn logins(me: Memo<Me>) -> impl IntoView {
    let work = Work::default();
    let others = move || match me.read().other_logins {
        0 => "You are logged in with no other browser.".to_owned(),
        1 => "You are logged in with one other browser.".to_owned(),
        count => format!("You are logged in with {count} other browsers."),
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Logins"</h2>
                    <p class="muted" role="status">
                        {others}
                    </p>
                </div>
                <Show when=move || me.read().other_logins != 0>
                    <button
                        type="button"
                        class="button"
                        on:click=move |_| work.run(api::account::end_other_logins())
                    >
                        "End the other logins"
                    </button>
                </Show>
            </header>
            <FormProblem work />
        </section>
    }
}
