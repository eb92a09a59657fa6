//! The banner that tells a person when an admin has made a link that sets their password.

use icondata_lu::{LuKeyRound, LuX};
use leptos::prelude::*;
use waypost_frontend_logic::password_notice::links_text;

use crate::api::{self, Work};
use crate::browser::{day_and_time, href};
use crate::components::{Icon, IconButton};

#[component]
pub fn PasswordBanner() -> impl IntoView {
    // The notices are read once for each page load, since they are for a person's next login.
    let me = api::resource_without_refresh(api::account::get);
    let work = Work::default();
    let dismiss = move |_| {
        work.run(async move {
            api::account::dismiss_password_notices().await?;
            me.refetch();
            Ok(())
        })
    };
    move || {
        let notices = me.get()?.ok()?.password_notices;
        if notices.is_empty() {
            return None;
        }
        Some(view! {
            <div class="banner" role="status">
                <Icon icon=LuKeyRound />
                <p>
                    {links_text(&notices, day_and_time)}
                    " Whoever uses such a link can read your chats. If you did not ask for one, "
                    <a href=href("/settings/account")>"change your password"</a>
                    " and check your keys."
                </p>
                <IconButton icon=LuX label="Dismiss" press=dismiss />
            </div>
        })
    }
}
