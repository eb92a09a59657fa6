//! Parses Markdown into a tree of blocks that can be compared with the last one.

use pulldown_cmark::{CowStr, Event, LinkType, Options, Parser, Tag, TextMergeStream};

/// Drawing recurses, so deeper nesting is flattened. Its text is kept.
const MAX_DEPTH: usize = 24;

#[derive(Clone, PartialEq)]
pub enum Node {
    Leaf(Event<'static>),
    Branch(Tag<'static>, Vec<Node>),
}

impl Node {
    pub fn children(&self) -> &[Node] {
        match self {
            Self::Leaf(_) => &[],
            Self::Branch(_, children) => children,
        }
    }

    pub fn text(&self) -> String {
        match self {
            Self::Leaf(event) => text_of(event).to_owned(),
            Self::Branch(_, children) => children.iter().map(Self::text).collect(),
        }
    }
}

pub fn text_of<'a>(event: &'a Event<'_>) -> &'a str {
    match event {
        Event::Text(text) | Event::Code(text) | Event::Html(text) | Event::InlineHtml(text) => text,
        _ => "",
    }
}

pub fn parse(text: &str, wiki_links: bool) -> Vec<Node> {
    let mut options = Options::ENABLE_TABLES
        | Options::ENABLE_STRIKETHROUGH
        | Options::ENABLE_TASKLISTS
        | Options::ENABLE_FOOTNOTES;
    options.set(Options::ENABLE_WIKILINKS, wiki_links);
    let mut nodes = Vec::new();
    // Each open tag, with the nodes that came before it.
    let mut open: Vec<(Tag<'static>, Vec<Node>)> = Vec::new();
    let mut flattened = 0;
    for event in TextMergeStream::new(Parser::new_ext(text, options)) {
        let is_prose = || {
            !open
                .iter()
                .any(|(tag, _)| matches!(tag, Tag::Link { .. } | Tag::CodeBlock(_)))
        };
        match event.into_static() {
            Event::Start(_) if open.len() == MAX_DEPTH => flattened += 1,
            Event::Start(tag) => open.push((tag, std::mem::take(&mut nodes))),
            Event::End(_) if flattened > 0 => flattened -= 1,
            Event::End(_) => {
                if let Some((tag, before)) = open.pop() {
                    let children = std::mem::replace(&mut nodes, before);
                    nodes.push(Node::Branch(tag, children));
                }
            }
            Event::Text(text) if is_prose() => link_addresses(&text, &mut nodes),
            leaf => nodes.push(Node::Leaf(leaf)),
        }
    }
    nodes
}

/// Models often write an address without the brackets that would make it a link.
fn link_addresses(mut text: &str, nodes: &mut Vec<Node>) {
    let owned = |text: &str| CowStr::from(text.to_owned());
    let start_of_address = |text: &str| {
        let mut places = text.match_indices("http").map(|(at, _)| at);
        places.find(|&at| text[at..].starts_with("https://") || text[at..].starts_with("http://"))
    };
    while let Some(start) = start_of_address(text) {
        let word = text[start..]
            .split(|c: char| c.is_whitespace() || "<>\"，。".contains(c))
            .next()
            .unwrap_or_default();
        let url =
            word.trim_end_matches(|c| ".,;:!?'".contains(c) || (c == ')' && !word.contains('(')));
        let tag = Tag::Link {
            link_type: LinkType::Autolink,
            dest_url: owned(url),
            title: "".into(),
            id: "".into(),
        };
        nodes.push(Node::Leaf(Event::Text(owned(&text[..start]))));
        nodes.push(Node::Branch(tag, vec![Node::Leaf(Event::Text(owned(url)))]));
        text = &text[start + url.len()..];
    }
    nodes.push(Node::Leaf(Event::Text(owned(text))));
}
