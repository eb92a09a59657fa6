//! Decides where the links in Markdown may lead.

const SAFE_SCHEMES: [&str; 3] = ["https://", "http://", "mailto:"];

/// Whether an address from a model or a note may become a link. Any other kind could run a script
/// or reach Waypost itself.
pub fn is_safe_url(url: &str) -> bool {
    let url = url.to_ascii_lowercase();
    SAFE_SCHEMES.iter().any(|scheme| url.starts_with(scheme))
}

/// How a link from one note to another is written.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum NoteLinkStyle {
    /// `[[Name]]` starts at the source's root, unless it begins with a dot.
    Wiki,
    /// `[text](path)` starts at the note's folder, unless it begins with a slash.
    Markdown,
}

/// Returns the path, within its source, that a link in a note in `folder` leads to. Returns `None`
/// for a link to a heading of the same note.
pub fn resolve_note_link(folder: &str, target: &str, style: NoteLinkStyle) -> Option<String> {
    let target = target.split('#').next().unwrap_or_default();
    if target.is_empty() {
        return None;
    }
    let is_relative = match style {
        NoteLinkStyle::Wiki => target.starts_with('.'),
        NoteLinkStyle::Markdown => !target.starts_with('/'),
    };
    let start = if is_relative { folder } else { "" };

    let mut segments = Vec::new();
    for segment in start.split('/').chain(target.split('/')) {
        match segment {
            "" | "." => {}
            ".." => {
                segments.pop();
            }
            name => segments.push(name),
        }
    }
    Some(segments.join("/"))
}

#[cfg(test)]
mod tests {
    use super::NoteLinkStyle::{Markdown, Wiki};
    use super::*;

    #[test]
    fn only_web_and_mail_addresses_become_links() {
        for url in ["https://a.test", "HTTP://a.test", "mailto:me@a.test"] {
            assert!(is_safe_url(url), "{url}");
        }
        for url in ["javascript:f()", "data:text/html,", "/logout", "//a.test"] {
            assert!(!is_safe_url(url), "{url}");
        }
    }

    #[test]
    fn a_note_link_stays_within_its_source() {
        let cases = [
            ("Plan", Wiki, Some("Plan")),
            ("./Plan#Steps", Wiki, Some("home/nas/Plan")),
            ("plan.md", Markdown, Some("home/nas/plan.md")),
            ("/plan.md", Markdown, Some("plan.md")),
            ("../plan.md", Markdown, Some("home/plan.md")),
            ("../../../plan.md", Markdown, Some("plan.md")),
            ("#Steps", Markdown, None),
        ];
        for (target, style, expected) in cases {
            let path = resolve_note_link("home/nas", target, style);
            assert_eq!(path.as_deref(), expected, "{target}");
        }
    }
}
