//! Converts Markdown into messages that fit a messenger. The text is split first and marked up
//! afterwards, so that every piece closes whatever it opens. This module does no I/O.

mod parse;
mod render;
mod styled;

use std::ops::Range;

use waypost_api::ChannelKind;

use self::styled::StyledText;

/// Telegram limits a message's text without its markup, in UTF-16 code units.
const MAX_TELEGRAM_UNITS: usize = 4096;
/// Telegram ignores the styles in a message after this many.
const MAX_TELEGRAM_ENTITIES: usize = 100;
/// Discord limits a message's text with its markup, in UTF-16 code units.
const MAX_DISCORD_UNITS: usize = 2000;
/// No message can hold more text than this, because a code unit stands for three bytes at most.
const MAX_PIECE_BYTES: usize = 3 * MAX_TELEGRAM_UNITS;
const MAX_PIECES: usize = 30;
/// A piece may end after any of these. The strongest comes first.
const BREAKS: [&str; 3] = ["\n\n", "\n", " "];
const CUT_NOTICE: &str = "The rest of this answer is in the chat on the web.";

/// One message of a reply, both with the messenger's markup and without.
#[derive(Debug)]
pub(crate) struct Piece {
    pub marked: String,
    pub plain: String,
}

/// A reply that is being split for one messenger. All ranges are bytes of its plain text.
struct Splitter {
    kind: ChannelKind,
    styled: StyledText,
}

/// Splits a reply into messages. `footer` is plain text to show under it.
pub(crate) fn pieces(kind: ChannelKind, markdown: &str, footer: &str) -> Vec<Piece> {
    let styled = parse::parse(markdown, footer);
    let splitter = Splitter { kind, styled };
    let text = splitter.styled.text.trim_end();

    let mut pieces = Vec::new();
    let mut start = 0;
    loop {
        while text[start..].starts_with('\n') {
            start += 1;
        }
        if start == text.len() {
            return pieces;
        }
        if pieces.len() == MAX_PIECES {
            pieces.push(Piece {
                marked: CUT_NOTICE.to_owned(),
                plain: CUT_NOTICE.to_owned(),
            });
            return pieces;
        }

        let end = splitter.end_of_piece(start..text.len());
        let shown = splitter.trim_end(start..end);
        if !shown.is_empty() {
            pieces.push(Piece {
                marked: splitter.render(shown.clone()),
                plain: text[shown].to_owned(),
            });
        }
        start = end;
    }
}

impl Splitter {
    /// Chooses where the first piece of `rest` ends. That is before a code block that would be cut
    /// but fits into a message of its own, or else at the strongest break in the second half of
    /// what fits.
    fn end_of_piece(&self, rest: Range<usize>) -> usize {
        if rest.len() <= MAX_PIECE_BYTES && self.fits(rest.clone()) {
            return rest.end;
        }
        let start = rest.start;
        let limit = self.furthest_fitting_end(rest);
        let fits_up_to = |end: usize| self.fits(self.trim_end(start..end));

        if let Some(block) = self.styled.code_block_at(limit)
            && block.start > start
            && self.fits(block.clone())
            && fits_up_to(block.start)
        {
            return block.start;
        }

        let text = &self.styled.text;
        let half = text.floor_char_boundary(start.midpoint(limit));
        for separator in BREAKS {
            if let Some(position) = text[half..limit].rfind(separator) {
                let end = half + position + separator.len();
                if fits_up_to(end) {
                    return end;
                }
            }
        }
        limit
    }

    /// Finds by binary search how much of `rest` fits into a message. That is at least a character.
    fn furthest_fitting_end(&self, rest: Range<usize>) -> usize {
        let text = &self.styled.text;
        let mut fitting = text.ceil_char_boundary(rest.start + 1);
        let mut too_far = rest.end.min(rest.start + MAX_PIECE_BYTES) + 1;
        loop {
            let middle = text.floor_char_boundary(fitting.midpoint(too_far));
            if middle <= fitting {
                return fitting;
            }
            if self.fits(rest.start..middle) {
                fitting = middle;
            } else {
                too_far = middle;
            }
        }
    }

    fn fits(&self, range: Range<usize>) -> bool {
        match self.kind {
            ChannelKind::Telegram => {
                utf16_len(&self.styled.text[range.clone()]) <= MAX_TELEGRAM_UNITS
                    && self.render(range).matches("</").count() <= MAX_TELEGRAM_ENTITIES
            }
            ChannelKind::Discord => utf16_len(&self.render(range)) <= MAX_DISCORD_UNITS,
        }
    }

    fn render(&self, range: Range<usize>) -> String {
        let spans = self.styled.spans(range);
        match self.kind {
            ChannelKind::Telegram => render::telegram_html(&spans),
            ChannelKind::Discord => render::discord_markdown(&spans),
        }
    }

    /// Shortens a range so that it ends with no white space.
    fn trim_end(&self, range: Range<usize>) -> Range<usize> {
        let start = range.start;
        start..start + self.styled.text[range].trim_end().len()
    }
}

fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}

#[cfg(test)]
mod tests {
    use ChannelKind::{Discord, Telegram};

    use super::*;

    fn marked(kind: ChannelKind, markdown: &str) -> Vec<String> {
        pieces(kind, markdown, "")
            .into_iter()
            .map(|piece| piece.marked)
            .collect()
    }

    #[test]
    fn markdown_is_converted_and_all_else_is_escaped() {
        for (markdown, html, discord) in [
            (
                "# A *b*\n\n1 < 2 & <b>x</b>",
                "<b>A </b><b><i>b</i></b>\n\n1 &lt; 2 &amp; &lt;b&gt;x&lt;/b&gt;",
                "**A** ***b***\n\n1 \\< 2 & \\<b\\>x\\</b\\>",
            ),
            (
                "- a_b\n  - `` c`d ``\n\n3. ~~e~~",
                "• a_b\n   • <code>c`d</code>\n\n3. <s>e</s>",
                "• a\\_b\n   • `` c`d ``\n\n3. ~~e~~",
            ),
            (
                "> a\n> **b**\n\nc",
                "<blockquote>a\n<b>b</b></blockquote>\n\nc",
                "> a\n> **b**\n\nc",
            ),
            (
                "[a](https://a.test/(\"x\")) [b](tg://user?id=1) ![c](http://c.test/)",
                "<a href=\"https://a.test/%28%22x%22%29\">a</a> b <a href=\"http://c.test/\">c</a>",
                "[a](<https://a.test/%28%22x%22%29>) b [c](<http://c.test/>)",
            ),
            (
                "See https://a.test/a_b, <@1> ||x||",
                "See https://a.test/a_b, &lt;@1&gt; ||x||",
                "See <https://a.test/a_b>, \\<@1\\> \\|\\|x\\|\\|",
            ),
            (
                "````c\"<x\na<b\n```\n````",
                "<pre><code class=\"language-c\">a&lt;b\n```</code></pre>",
                "```c\na<b\n`\u{200b}`\u{200b}`\n```",
            ),
            (
                "| a | bb |\n|-|-|\n| ccc | *d* |",
                "<pre>a    bb\nccc  d</pre>",
                "```\na    bb\nccc  d\n```",
            ),
            (
                "|a<br/>b|[c](http://c.test)|\n|-|-|",
                "<pre>a; b  c (http://c.test/)</pre>",
                "```\na; b  c (http://c.test/)\n```",
            ),
            ("a[^1]\n\n[^1]: b", "a[1]\n\n[1] b", "a\\[1\\]\n\n\\[1\\] b"),
        ] {
            assert_eq!(
                [marked(Telegram, markdown), marked(Discord, markdown)],
                [[html], [discord]]
            );
        }
        assert_eq!(
            pieces(Telegram, "```\nopen", "a*b")[0].marked,
            "<pre>open</pre>\n\n<i>a*b</i>"
        );
    }

    #[test]
    fn a_block_of_code_stays_whole_if_it_can_and_is_opened_again_if_not() {
        let code = |lines| format!("```rust\n{}```", "    let a = 1;\n".repeat(lines));
        assert_eq!(
            marked(
                Discord,
                &format!("{}\n\n{}", "word ".repeat(100), code(120))
            )[1],
            code(120)
        );
        let parts = marked(Discord, &code(200));
        assert!(
            parts.len() == 2
                && parts
                    .iter()
                    .all(|part| part.starts_with("```rust\n    let") && part.ends_with("1;\n```")),
            "{parts:?}"
        );
        assert_eq!(
            marked(Discord, &"🦉".repeat(100_000)).last().unwrap(),
            CUT_NOTICE
        );
    }

    fn assert_pieces_fit_and_lose_nothing(kind: ChannelKind, markdown: &str) {
        let mut owls = 0;
        for piece in pieces(kind, markdown, "") {
            match kind {
                Telegram => assert!((1..=4096).contains(&utf16_len(&piece.plain))),
                Discord => assert!((1..=2000).contains(&utf16_len(&piece.marked))),
            }
            owls += piece.marked.matches('🦉').count();
        }
        assert_eq!(owls, parse::parse(markdown, "").text.matches('🦉').count());
    }

    proptest::proptest! {
        #![proptest_config(proptest::prelude::ProptestConfig::with_cases(40))]
        #[test]
        fn every_piece_fits_and_no_word_is_lost(
            markdown in r"(\*\*|_|`|\n```\n|\n> |\n- |\n\n|\|| |<|[a🦉]{1,90}|\[a\]\(http://a\)){200,400}"
        ) {
            for kind in [Telegram, Discord] {
                assert_pieces_fit_and_lose_nothing(kind, &markdown);
            }
        }
    }

    #[test]
    fn fuzz_no_piece_is_longer_than_discord_allows() {
        waypost_fuzz::text(
            &[
                "# É\n**a** _b_ [c](https://a.test) `d`\n\n> q\n\n1. x\n   - y\n\n|a|b|\n|-|-|\n\
                 |🦉|2|\n\n```rs\nfn a() {}\n```",
            ],
            |text| {
                assert!(
                    pieces(ChannelKind::Discord, text, "é")
                        .iter()
                        .all(|piece| piece.marked.encode_utf16().count() <= 2000)
                );
                pieces(ChannelKind::Telegram, text, "é");
            },
        );
    }
}
