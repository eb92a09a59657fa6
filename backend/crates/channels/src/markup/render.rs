//! Styled text in each messenger's markup. All text is escaped, so only a style can open anything.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::styled::Style;

/// Keeps two marks from being read as one.
const APART: &str = "\u{200b}";

/// Telegram allows no other style on code.
pub fn html<'a>(runs: impl Iterator<Item = (&'a str, &'a Style)>) -> String {
    let escaped = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&quot;")
    };
    let (mut html, mut is_quoting) = (String::new(), false);
    for (text, style) in runs {
        if std::mem::replace(&mut is_quoting, style.quoted) != style.quoted {
            html += if style.quoted {
                "<blockquote>"
            } else {
                "</blockquote>"
            };
        }
        let text = escaped(text);
        let emphasised = |text: String| {
            let tags = [(style.struck, "s"), (style.italic, "i"), (style.bold, "b")]
                .into_iter()
                .filter(|(has, _)| *has);
            tags.fold(text, |text, (_, tag)| format!("<{tag}>{text}</{tag}>"))
        };
        html += &match (style.block.as_deref(), &style.link) {
            (Some(""), _) => format!("<pre>{text}</pre>"),
            (Some(language), _) => {
                format!("<pre><code class=\"language-{language}\">{text}</code></pre>")
            }
            (None, Some(url)) => emphasised(format!("<a href=\"{}\">{text}</a>", escaped(url))),
            (None, None) if style.code => format!("<code>{text}</code>"),
            (None, None) => emphasised(text),
        };
    }
    html + if is_quoting { "</blockquote>" } else { "" }
}

/// A mark there holds for one line, and must touch its words.
pub fn discord<'a>(runs: impl Iterator<Item = (&'a str, &'a Style)>) -> String {
    let mut marked = String::new();
    for (text, style) in runs {
        if let Some(language) = &style.block {
            marked += &format!("```{language}\n{}\n```", ticks_apart(text, 3));
            continue;
        }
        for line in text.split_inclusive('\n') {
            if style.quoted && (marked.is_empty() || marked.ends_with('\n')) {
                marked += "> ";
            }
            let (words, before) = (line.trim(), &line[..line.len() - line.trim_start().len()]);
            marked += before;
            let inner = match &style.link {
                _ if words.is_empty() => continue,
                Some(url) if words.contains("://") => format!("<{url}>"),
                Some(url) => format!("[{}](<{url}>)", escaped(words)),
                None if style.code && words.contains('`') => {
                    format!("`` {} ``", ticks_apart(words, 2))
                }
                None if style.code => format!("`{words}`"),
                None => escaped(words),
            };
            let marks = [
                (style.italic, "*"),
                (style.bold, "**"),
                (style.struck, "~~"),
            ]
            .into_iter()
            .filter(|(has, _)| *has);
            let whole = marks.fold(inner, |text, (_, mark)| format!("{mark}{text}{mark}"));
            if marked.ends_with(['*', '~', '`']) && whole.starts_with(['*', '~', '`']) {
                marked += APART;
            }
            marked += &whole;
            marked += &line[before.len() + words.len()..];
        }
    }
    marked
}

/// An address takes no backslashes, and in angle brackets needs none.
fn escaped(text: &str) -> String {
    static SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(https?://[^\s<>]*[^\s<>.,;:!?)'"])|[\\*_~`|<>\[\]]|^[#-]"#)
            .expect("it is valid")
    });
    let escape = |found: &Captures<'_>| {
        found.get(1).map_or(format!("\\{}", &found[0]), |url| {
            format!("<{}>", url.as_str())
        })
    };
    SPECIAL.replace_all(text, escape).into_owned()
}

/// So that no `closing` backticks in a row end the code early.
fn ticks_apart(code: &str, closing: usize) -> String {
    static TICKS: LazyLock<Regex> = LazyLock::new(|| Regex::new("`+").expect("it is valid"));
    let apart = |found: &Captures<'_>| {
        vec!["`"; found[0].len()].join(if found[0].len() >= closing { APART } else { "" })
    };
    TICKS.replace_all(code, apart).into_owned()
}
