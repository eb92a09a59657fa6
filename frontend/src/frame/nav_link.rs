//! A link in the sidebar.

use leptos::prelude::*;
use leptos_router::hooks::use_location;

use crate::browser::href;

/// A link that is marked while its page, or one under it, is open.
#[component]
pub fn NavLink(#[prop(into)] path: String, children: Children) -> impl IntoView {
    let open_path = use_location().pathname;
    let target = href(&path);
    let current = move || {
        let open_path = open_path.read();
        let rest = open_path.strip_prefix(&href(&path))?;
        (rest.is_empty() || rest.starts_with('/')).then_some("page")
    };
    view! {
        <a class="nav-link" href=target aria-current=current>
            {children()}
        </a>
    }
}
