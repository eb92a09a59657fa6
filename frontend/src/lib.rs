//! Waypost's browser interface: a frame, a file or folder for each page, and one client for the API.

mod api;
mod browser;
mod components;
mod frame;
mod pages;

use leptos::prelude::*;
use leptos_router::components::{Route, Router, Routes};
use leptos_router::path;
use wasm_bindgen::prelude::wasm_bindgen;

use crate::frame::Frame;
use crate::pages::for_admins;

#[wasm_bindgen(start)]
pub fn start() {
    console_error_panic_hook::set_once();
    mount_to_body(App);
}

#[component]
fn App() -> impl IntoView {
    view! {
        <Router base=browser::href("")>
            <Frame>
                <Routes fallback=pages::NotFound>
                    <Route path=path!("/") view=pages::NewChatPage />
                    <Route path=path!("/chats/:id") view=pages::ChatPage />
                    <Route path=path!("/agents/:name?") view=for_admins(pages::AgentsPage) />
                    <Route path=path!("/routes/:name?") view=for_admins(pages::RoutesPage) />
                    <Route path=path!("/providers/:name?") view=for_admins(pages::ProvidersPage) />
                    <Route path=path!("/secrets") view=for_admins(pages::SecretsPage) />
                    <Route path=path!("/knowledge/:name?") view=pages::KnowledgePage />
                    <Route path=path!("/documents") view=pages::DocumentPage />
                    <Route path=path!("/tools/:tab?/:name?") view=for_admins(pages::ToolsPage) />
                    <Route path=path!("/memory") view=pages::MemoryPage />
                    <Route path=path!("/decisions/:tab?/:name?") view=pages::DecisionsPage />
                    <Route path=path!("/missions/:id?") view=pages::MissionsPage />
                    <Route path=path!("/runs/:id?") view=pages::RunsPage />
                    <Route path=path!("/spend") view=pages::SpendPage />
                    <Route path=path!("/evals/:tab?/:name?") view=for_admins(pages::EvalsPage) />
                    <Route path=path!("/settings/:tab?/:name?") view=pages::SettingsPage />
                </Routes>
            </Frame>
        </Router>
    }
}
