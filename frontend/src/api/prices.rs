//! The price catalogue.

use waypost_api::Catalogue;
use web_sys::File;

use super::{Reply, Topic, Topics, request};

/// Prices fill in the providers' models, order the scored routes, and decide what triage proposes.
const CHANGED: Topics = Topics::ROUTING.and(&[Topic::Prices]);

/// Returns the catalogue's size and date.
pub fn get() -> Reply<Catalogue> {
    request::read(Topic::Prices, "/prices")
}

/// Has the server download the newest catalogue. The reply counts the models that were taken.
pub fn update() -> Reply<Catalogue> {
    request::post("/prices/update").write_and_parse(CHANGED)
}

/// Imports a file in LiteLLM's format. The reply counts the models that were taken.
pub fn import(file: File) -> Reply<Catalogue> {
    request::post("/prices").file(file).write_and_parse(CHANGED)
}
