//! The HTML pages that the server renders itself, from the crate's `templates` folder.

mod html;
pub mod login;
pub mod reference;
pub mod shell;
