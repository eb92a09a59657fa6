//! Markdown as DOM nodes. No HTML string is ever made, so a model's text cannot become markup or load anything.

mod highlight;
mod tree;

use icondata_lu::LuImage;
use leptos::prelude::*;
use pulldown_cmark::{Alignment, CodeBlockKind, Event, HeadingLevel, LinkType, Tag};

use self::tree::Node;
use super::{CopyButton, Icon};
use crate::browser::document_href;

/// Where a note is. In its context, wiki links and relative links lead to other notes.
#[derive(Clone)]
pub struct NoteLinks {
    pub source: String,
    pub folder: String,
}

/// As the text grows, only the blocks that differ are drawn again.
#[component]
pub fn Markdown(#[prop(into)] text: Signal<String>) -> impl IntoView {
    let is_note = use_context::<NoteLinks>().is_some();
    let blocks = Memo::new(move |_| tree::parse(&text.read(), is_note));
    let count = Memo::new(move |_| blocks.read().len());
    let block = move |at: usize| {
        let block = Memo::new(move |_| blocks.read().get(at).cloned());
        move || block.read().as_ref().map(node)
    };
    view! {
        <div class="markdown">
            <For each=move || 0..count.get() key=|at| *at children=block />
        </div>
    }
}

#[component]
pub fn CodeBlock(#[prop(into)] language: String, code: String) -> impl IntoView {
    let tokens = highlight::tokens(&language, code.trim_end_matches('\n'));
    let tokens = tokens
        .into_iter()
        .map(|(class, text)| view! { <span class=class>{text}</span> })
        .collect_view();
    view! {
        <div class="code">
            <div class="bar">
                <span>{language}</span>
                <CopyButton label="Copy code" text=code />
            </div>
            <pre tabindex="0">
                <code>{tokens}</code>
            </pre>
        </div>
    }
}

fn nodes(children: &[Node]) -> Vec<AnyView> {
    children.iter().map(node).collect()
}

fn node(node: &Node) -> AnyView {
    let (tag, children) = match node {
        Node::Leaf(event) => return leaf(event),
        Node::Branch(tag, children) => (tag, children),
    };
    let inner = || nodes(children);
    match tag {
        Tag::Paragraph => view! { <p dir="auto">{inner()}</p> }.into_any(),
        Tag::HtmlBlock => view! { <p class="literal">{node.text()}</p> }.into_any(),
        // The page has its own first heading.
        Tag::Heading {
            level: HeadingLevel::H1 | HeadingLevel::H2,
            ..
        } => view! { <h2 dir="auto">{inner()}</h2> }.into_any(),
        Tag::Heading { .. } => view! { <h3 dir="auto">{inner()}</h3> }.into_any(),
        Tag::BlockQuote(_) => view! { <blockquote>{inner()}</blockquote> }.into_any(),
        Tag::List(None) => view! { <ul dir="auto">{inner()}</ul> }.into_any(),
        Tag::List(Some(start)) => view! {
            <ol dir="auto" start=*start>
                {inner()}
            </ol>
        }
        .into_any(),
        Tag::FootnoteDefinition(name) => view! {
            <div class="footnote">
                <sup>{name.to_string()}</sup>
                {inner()}
            </div>
        }
        .into_any(),
        Tag::Item => view! { <li>{inner()}</li> }.into_any(),
        Tag::Emphasis => view! { <em>{inner()}</em> }.into_any(),
        Tag::Strong => view! { <strong>{inner()}</strong> }.into_any(),
        Tag::Strikethrough => view! { <del>{inner()}</del> }.into_any(),
        Tag::CodeBlock(kind) => {
            let info = if let CodeBlockKind::Fenced(info) = kind {
                info.as_ref()
            } else {
                ""
            };
            view! { <CodeBlock language=info.split([' ', ',']).next().unwrap_or_default() code=node.text() /> }
                .into_any()
        }
        Tag::Table(alignments) => table(alignments, children),
        Tag::Link {
            link_type: LinkType::Email,
            dest_url,
            ..
        } => link(&format!("mailto:{dest_url}"), inner()),
        Tag::Link {
            link_type: LinkType::WikiLink { .. },
            dest_url,
            ..
        }
        | Tag::Image {
            link_type: LinkType::WikiLink { .. },
            dest_url,
            ..
        } => note_link(dest_url, false, inner()),
        Tag::Link { dest_url, .. } if !dest_url.contains(':') => note_link(
            &js_sys::decode_uri_component(dest_url)
                .map_or_else(|_| dest_url.to_string(), String::from),
            true,
            inner(),
        ),
        Tag::Link { dest_url, .. } => link(dest_url, inner()),
        Tag::Image { dest_url, .. } => {
            let name = Some(node.text())
                .filter(|alt| !alt.is_empty())
                .unwrap_or_else(|| "Image".to_owned());
            link(
                dest_url,
                vec![view! { <Icon icon=LuImage /> }.into_any(), name.into_any()],
            )
        }
        _ => inner().into_any(),
    }
}

fn leaf(event: &Event<'_>) -> AnyView {
    match event {
        Event::Code(code) => view! { <code>{code.to_string()}</code> }.into_any(),
        Event::SoftBreak | Event::HardBreak => view! { <br /> }.into_any(),
        // The only way to break a line in a table.
        Event::InlineHtml(html) if matches!(html.as_ref(), "<br>" | "<br/>" | "<br />") => {
            view! { <br /> }.into_any()
        }
        Event::FootnoteReference(name) => view! { <sup>{name.to_string()}</sup> }.into_any(),
        Event::Rule => view! { <hr /> }.into_any(),
        Event::TaskListMarker(done) => (if *done { "☑ " } else { "☐ " }).into_any(),
        other => tree::text_of(other).to_owned().into_any(),
    }
}

fn note_link(target: &str, is_relative: bool, face: Vec<AnyView>) -> AnyView {
    let target = target.split('#').next().unwrap_or_default();
    let Some(NoteLinks { source, folder }) = use_context().filter(|_| !target.is_empty()) else {
        return face.into_any();
    };
    let start = if (is_relative && !target.starts_with('/')) || target.starts_with('.') {
        folder.as_str()
    } else {
        ""
    };
    let mut names = Vec::new();
    for name in start
        .split('/')
        .chain(target.split('/'))
        .filter(|name| !["", "."].contains(name))
    {
        if name == ".." {
            _ = names.pop()
        } else {
            names.push(name)
        }
    }
    view! { <a href=document_href(&source, &names.join("/"))>{face}</a> }.into_any()
}

/// Any other kind of address could run a script or reach Waypost itself, and is left as its text.
fn link(url: &str, face: Vec<AnyView>) -> AnyView {
    let lower = url.to_ascii_lowercase();
    if !["https://", "http://", "mailto:"]
        .iter()
        .any(|scheme| lower.starts_with(scheme))
    {
        return face.into_any();
    }
    view! {
        <a href=url.to_owned() title=url.to_owned() target="_blank" rel="noopener noreferrer">
            {face}
        </a>
    }
    .into_any()
}

fn table(alignments: &[Alignment], rows: &[Node]) -> AnyView {
    let row = |row: &Node, is_head: bool| {
        let cells = row
            .children()
            .iter()
            .zip(alignments)
            .map(|(cell, alignment)| {
                let class = match alignment {
                    Alignment::Center => "centre",
                    Alignment::Right => "right",
                    Alignment::Left | Alignment::None => "left",
                };
                match (is_head, nodes(cell.children())) {
                    (true, inner) => view! { <th class=class>{inner}</th> }.into_any(),
                    (false, inner) => view! { <td class=class>{inner}</td> }.into_any(),
                }
            });
        view! { <tr>{cells.collect_view()}</tr> }
    };
    view! {
        <div class="table" tabindex="0">
            <table>
                <thead>{rows.first().map(|head| row(head, true))}</thead>
                <tbody>{rows.iter().skip(1).map(|body| row(body, false)).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}
