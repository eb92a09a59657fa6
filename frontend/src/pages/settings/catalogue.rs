//! How fresh the price catalogue is, and refreshing it from a file.

use leptos::prelude::*;
use leptos::{ev, html};
use waypost_api::Catalogue;

use crate::api::{self, Work};
use crate::components::{FormProblem, loaded};

#[component]
pub fn CatalogueCard() -> impl IntoView {
    let (work, imported, input) = (Work::default(), RwSignal::new(None), NodeRef::<html::Input>::new());
    let import = move |event: ev::Event| {
        let input = event_target::<web_sys::HtmlInputElement>(&event);
        let Some(file) = input.files().and_then(|files| files.get(0)) else { return };
        // Otherwise choosing the same file again would be no change.
        input.set_value("");
        imported.set(None);
        work.run(async move {
            api::upload("/prices", file).await.map(|taken: Catalogue| _ = imported.try_set(Some(taken.models)))
        });
    };
    let state = move |catalogue: Memo<Catalogue>| {
        let outcome = move || imported.get().map(|models| format!(" The file held {models}."));
        let size = move || catalogue.with(|Catalogue { models, date }| format!("{models} models, as of {date}."));
        view! { <p role="status">{size} {outcome}</p> }
    };
    let choose = move |_| input.get_untracked().iter().for_each(|input| input.click());
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Price catalogue"</h2>
                    <p class="muted">
                        "Fills in the prices that you leave empty. Refresh it from LiteLLM's "
                        <code>"model_prices_and_context_window.json"</code> "."
                    </p>
                </div>
                <button type="button" class="button" aria-busy=move || work.busy.get().to_string() on:click=choose>
                    "Import a file"
                </button>
                <input type="file" accept=".json" hidden node_ref=input on:change=import />
            </header>
            {loaded(api::resource(|| api::get("/prices")), state)}
            <FormProblem work />
        </section>
    }
}
