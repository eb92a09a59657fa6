//! Keeps the price catalogue, which says what is known of vendors' models. It supplies the prices
//! and limits that nobody typed.

mod announced;
mod download;
mod import;
mod listing;
mod litellm;

pub use self::download::{MAX_CATALOGUE_BYTES, download};
pub use self::import::import;
pub(crate) use self::import::install_built_in;
pub(crate) use self::listing::{Listing, chat_models, summary};
pub use self::litellm::extract;
