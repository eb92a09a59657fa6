//! The pieces that more than one page is made of.

mod button;
mod dialog;
mod field;
mod markdown;
mod meter;
mod page;
mod picker;
mod question;
mod receipt;

pub use self::button::{CopyButton, Icon, IconButton, Segments, Switch};
pub use self::dialog::{Dialog, Submit};
pub use self::field::{Check, FieldProblem, FormProblem, Select, TextField};
pub use self::markdown::{CodeBlock, Markdown};
pub use self::meter::Meter;
pub use self::page::{Empty, Page, UsedBy, each, loaded, set_title};
pub use self::picker::{Choice, Picker};
pub use self::question::{Question, Questions};
pub use self::receipt::{Receipt, StatusBadge, Timeline};
