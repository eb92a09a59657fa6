//! Tells the type of a file from its name.

/// Returns the extension in lower case. It is empty if the name has none.
pub fn extension(path: &str) -> String {
    let name = path.rsplit('/').next().unwrap_or_default();
    match name.rsplit_once('.') {
        Some((_stem, extension)) => extension.to_lowercase(),
        None => String::new(),
    }
}

pub fn is_markdown(path: &str) -> bool {
    matches!(extension(path).as_str(), "md" | "markdown")
}
