//! Separates the front matter of a Markdown file from its body.

pub struct MarkdownParts<'a> {
    /// The text between the two lines of `---`. It is empty if the file has no front matter.
    pub front_matter: &'a str,
    pub body: &'a str,
}

pub fn split_front_matter(text: &str) -> MarkdownParts<'_> {
    let only_body = MarkdownParts {
        front_matter: "",
        body: text,
    };
    let mut lines = text.split_inclusive('\n');
    let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else {
        return only_body;
    };
    let mut end = first.len();
    for line in lines {
        if line.trim_end() == "---" {
            return MarkdownParts {
                front_matter: &text[first.len()..end],
                body: &text[end + line.len()..],
            };
        }
        end += line.len();
    }
    only_body
}
