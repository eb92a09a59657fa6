//! The pieces that more than one page is made of.

mod button;
mod dialog;
mod field;
mod files;
mod key;
mod markdown;
mod meter;
mod page;
mod picker;
mod prices;
mod question;
mod receipt;
mod reference;

pub use self::button::{CopyButton, Icon, IconButton, Segments, Switch};
pub use self::dialog::{Dialog, FormDialog, Submit};
pub use self::field::{Check, FieldProblem, FormProblem, Select, SelectField, TextField};
pub use self::files::{FileButton, Takes, path_of_file, take_files, welcome_files};
pub use self::key::{KeyField, KeyForm, store_secret};
pub use self::markdown::{CodeBlock, Markdown, NoteLinks};
pub use self::meter::Meter;
pub use self::page::{Empty, Page, UsedBy, each, loaded, set_title};
pub use self::picker::{Choice, Picker};
pub use self::prices::CatalogueAge;
pub use self::question::{Question, Questions};
pub use self::receipt::{Receipt, StatusBadge, Timeline};
pub use self::reference::{Citations, Readings};
