//! How fresh the price catalogue is, and refreshing it from a file.

use leptos::prelude::*;
use waypost_api::Catalogue;

use crate::api::{self, Work};
use crate::components::{FileButton, FormProblem, Takes, loaded};

#[component]
pub fn CatalogueCard() -> impl IntoView {
    let (work, imported) = (Work::default(), RwSignal::new(None));
    let import = move |mut files: Vec<web_sys::File>| {
        let Some(file) = files.pop() else { return };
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
                <FileButton label="Import a file" chosen=import takes=Takes::One accept=".json" busy=work.busy>
                    "Import a file"
                </FileButton>
            </header>
            {loaded(api::resource(|| api::get("/prices")), state)}
            <FormProblem work />
        </section>
    }
}
