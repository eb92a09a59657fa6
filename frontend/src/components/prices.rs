//! The age of the price catalogue, and the button that updates it.

use chrono::NaiveDate;
use leptos::prelude::*;
use waypost_api::Catalogue;

use super::{FormProblem, loaded};
use crate::api::{self, Work};
use crate::browser::{self, counted};

/// From this age on, the catalogue is marked as old.
const OLD_AFTER_DAYS: usize = 30;

#[component]
pub fn CatalogueAge() -> impl IntoView {
    let work = Work::default();
    let updated_models = RwSignal::new(None);
    let update = move |_| {
        updated_models.set(None);
        work.run(async move {
            let downloaded = api::prices::update().await?;
            updated_models.try_set(Some(downloaded.models as usize));
            Ok(())
        });
    };
    let update_report = move || {
        let models = counted(updated_models.get()?, "model");
        Some(format!(" The update held {models}."))
    };
    let status = move |catalogue: Memo<Catalogue>| {
        let days = move || days_since(catalogue.read().date);
        let summary = move || {
            let Catalogue { models, date } = catalogue.get();
            let age = match days() {
                0 => "today".to_owned(),
                days => format!("{} ago", counted(days, "day")),
            };
            format!("The price catalogue has {models} models, as of {date} ({age}).")
        };
        view! {
            <p class="first" class:warning=move || { days() >= OLD_AFTER_DAYS } role="status">
                {summary}
                {update_report}
            </p>
        }
    };
    view! {
        <div class="row wrap catalogue-age">
            {loaded(api::resource(api::prices::get), status)}
            <button
                type="button"
                class="button"
                aria-busy=move || work.busy.get().to_string()
                on:click=update
            >
                "Update prices"
            </button>
        </div>
        <FormProblem work />
    }
}

fn days_since(date: NaiveDate) -> usize {
    usize::try_from((browser::today_utc() - date).num_days()).unwrap_or(0)
}
