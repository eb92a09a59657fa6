//! Writes styled text in each messenger's markup. All text is escaped, so only a style can open a
//! tag or a mark.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::styled::{Span, Style};

/// This keeps two marks that touch from being read as one.
const ZERO_WIDTH_SPACE: &str = "\u{200b}";
const DISCORD_MARKS: [char; 3] = ['*', '~', '`'];

pub(super) fn telegram_html(spans: &[Span<'_>]) -> String {
    let mut html = String::new();
    let mut is_in_quote = false;
    for span in spans {
        if span.style.quoted && !is_in_quote {
            html += "<blockquote>";
        } else if !span.style.quoted && is_in_quote {
            html += "</blockquote>";
        }
        is_in_quote = span.style.quoted;
        html += &span_html(span);
    }
    if is_in_quote {
        html += "</blockquote>";
    }
    html
}

fn span_html(span: &Span<'_>) -> String {
    let style = span.style;
    let mut html = escape_html(span.text);

    // Telegram allows no other style on code.
    if let Some(language) = &style.code_block {
        if language.is_empty() {
            return format!("<pre>{html}</pre>");
        }
        return format!("<pre><code class=\"language-{language}\">{html}</code></pre>");
    }
    if let Some(url) = &style.link {
        html = format!("<a href=\"{}\">{html}</a>", escape_html(url));
    } else if style.inline_code {
        return format!("<code>{html}</code>");
    }

    if style.struck {
        html = format!("<s>{html}</s>");
    }
    if style.italic {
        html = format!("<i>{html}</i>");
    }
    if style.bold {
        html = format!("<b>{html}</b>");
    }
    html
}

fn escape_html(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
}

pub(super) fn discord_markdown(spans: &[Span<'_>]) -> String {
    let mut markdown = String::new();
    for span in spans {
        if let Some(language) = &span.style.code_block {
            let code = separate_backticks(span.text, 3);
            markdown += &format!("```{language}\n{code}\n```");
            continue;
        }
        // In Discord, a mark holds for only one line.
        for line in span.text.split_inclusive('\n') {
            push_discord_line(&mut markdown, line, span.style);
        }
    }
    markdown
}

/// Appends one line of a span. A mark must touch its words, so white space stays outside it.
fn push_discord_line(markdown: &mut String, line: &str, style: &Style) {
    let is_at_line_start = markdown.is_empty() || markdown.ends_with('\n');
    if style.quoted && is_at_line_start {
        *markdown += "> ";
    }

    let (leading_space, rest) = line.split_at(line.len() - line.trim_start().len());
    let (words, trailing_space) = rest.split_at(rest.trim_end().len());
    *markdown += leading_space;
    if words.is_empty() {
        return;
    }

    let marked = mark_discord_words(words, style);
    if markdown.ends_with(DISCORD_MARKS) && marked.starts_with(DISCORD_MARKS) {
        *markdown += ZERO_WIDTH_SPACE;
    }
    *markdown += &marked;
    *markdown += trailing_space;
}

fn mark_discord_words(words: &str, style: &Style) -> String {
    let mut marked = match &style.link {
        Some(url) if words.contains("://") => format!("<{url}>"),
        Some(url) => format!("[{}](<{url}>)", escape_discord(words)),
        None if style.inline_code && words.contains('`') => {
            format!("`` {} ``", separate_backticks(words, 2))
        }
        None if style.inline_code => format!("`{words}`"),
        None => escape_discord(words),
    };

    if style.italic {
        marked = format!("*{marked}*");
    }
    if style.bold {
        marked = format!("**{marked}**");
    }
    if style.struck {
        marked = format!("~~{marked}~~");
    }
    marked
}

/// Puts a backslash before each special character. A backslash would break a URL, so a URL is put
/// in angle brackets, where it needs none.
fn escape_discord(text: &str) -> String {
    static URL_OR_SPECIAL: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(https?://[^\s<>]*[^\s<>.,;:!?)'"])|[\\*_~`|<>\[\]]|^[#-]"#)
            .expect("the pattern is valid")
    });
    let escape = |found: &Captures<'_>| match found.get(1) {
        Some(url) => format!("<{}>", url.as_str()),
        None => format!("\\{}", &found[0]),
    };
    URL_OR_SPECIAL.replace_all(text, escape).into_owned()
}

/// Breaks up each row of at least `fence_len` backticks, which would end the code early.
fn separate_backticks(code: &str, fence_len: usize) -> String {
    static BACKTICKS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new("`+").expect("the pattern is valid"));
    let separate = |found: &Captures<'_>| {
        let row = &found[0];
        if row.len() < fence_len {
            return row.to_owned();
        }
        vec!["`"; row.len()].join(ZERO_WIDTH_SPACE)
    };
    BACKTICKS.replace_all(code, separate).into_owned()
}
