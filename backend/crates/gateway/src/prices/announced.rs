//! Applies changes of price that take effect on a known day. They are read from
//! `config/price-changes.toml`.

use std::sync::LazyLock;

use chrono::NaiveDate;
use serde::Deserialize;
use waypost_api::{Model, Usd};

#[derive(Deserialize)]
struct File {
    change: Vec<PriceChange>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PriceChange {
    from: NaiveDate,
    vendor: String,
    models: Vec<String>,
    old_input_usd_per_mtok: Usd,
    input_usd_per_mtok: Usd,
    output_usd_per_mtok: Usd,
    cache_read_usd_per_mtok: Option<Usd>,
}

static FILE: LazyLock<File> = LazyLock::new(|| {
    toml::from_str(include_str!("../../../../../config/price-changes.toml"))
        .expect("a test reads the built-in changes")
});

/// Returns a catalogue's entry with the prices that it has on this day.
pub fn priced_on(day: NaiveDate, vendor: &str, mut listed: Model) -> Model {
    for change in &FILE.change {
        let is_for_model = change.vendor == vendor && change.models.contains(&listed.id);
        let has_old_price = listed.input_usd_per_mtok == Some(change.old_input_usd_per_mtok);
        if is_for_model && has_old_price && day >= change.from {
            listed.input_usd_per_mtok = Some(change.input_usd_per_mtok);
            listed.output_usd_per_mtok = Some(change.output_usd_per_mtok);
            listed.cache_read_usd_per_mtok = change.cache_read_usd_per_mtok;
        }
    }
    listed
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_announced_price_holds_from_its_day_until_the_catalogue_has_moved_on() {
        for (day, listed, charged) in [
            ("2026-12-31", "0.75", "0.75"),
            ("2027-01-01", "0.75", "1.5"),
            ("2027-06-01", "1", "1"),
        ] {
            let model = Model {
                input_usd_per_mtok: listed.parse().ok(),
                ..Model::named("gemini-3.8-flash".to_owned())
            };
            let model = priced_on(day.parse().unwrap(), "gemini", model);
            assert_eq!(model.input_usd_per_mtok, charged.parse().ok(), "{day}");
        }
    }
}
