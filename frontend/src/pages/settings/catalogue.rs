//! How fresh the price catalogue is, and refreshing it by a download or from a file.

use leptos::prelude::*;

use crate::api::{self, Work};
use crate::browser::counted;
use crate::components::{CatalogueAge, FileButton, FormProblem, Takes};

#[component]
pub fn CatalogueCard() -> impl IntoView {
    let work = Work::default();
    let imported = RwSignal::new(None);
    let import = move |mut files: Vec<web_sys::File>| {
        let Some(file) = files.pop() else { return };
        imported.set(None);
        work.run(async move {
            let catalogue = api::prices::import(file).await?;
            imported.try_set(Some(catalogue.models as usize));
            Ok(())
        });
    };
    let report = move || {
        let models = counted(imported.get()?, "model");
        Some(view! { <p role="status">{format!("The file held {models}.")}</p> })
    };
    view! {
        <section class="card">
            <header>
                <div>
                    <h2>"Price catalogue"</h2>
                    <p class="muted">
                        "Fills in the prices that you leave empty. Updating downloads LiteLLM's "
                        <code>"model_prices_and_context_window.json"</code>
                        ". Without the internet, import that file."
                    </p>
                </div>
                <FileButton
                    label="Import a file"
                    chosen=import
                    takes=Takes::One
                    accept=".json"
                    busy=work.busy
                >
                    "Import a file"
                </FileButton>
            </header>
            <CatalogueAge />
            {report}
            <FormProblem work />
        </section>
    }
}
