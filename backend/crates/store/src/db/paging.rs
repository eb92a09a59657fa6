//! Cuts the rows of a list into pages.

use waypost_api::Page;
use waypost_core::error::Error;

/// Turns rows that were fetched with a limit of `limit + 1` into a page. If the extra row is there,
/// another page follows, and `cursor` makes its cursor from this page's last item.
pub fn page<T>(mut items: Vec<T>, limit: usize, cursor: impl Fn(&T) -> String) -> Page<T> {
    if items.len() <= limit {
        return Page { items, next: None };
    }
    items.truncate(limit);
    let next = items.last().map(cursor);
    Page { items, next }
}

/// Builds the error for a cursor that cannot be parsed.
pub fn bad_cursor() -> Error {
    Error::invalid("cursor", "The cursor is not the `next` of an earlier page.")
}
