//! Markdown as a messenger's messages. It is split as styled text and marked up afterwards, so that every piece
//! closes what it opens. Pure.

mod render;
mod styled;

use std::ops::Range;

use waypost_api::ChannelKind;

use self::styled::Styled;

const TELEGRAM_UNITS: usize = 4096;
/// Telegram ignores any more in a message.
const TELEGRAM_ENTITIES: usize = 100;
const DISCORD_UNITS: usize = 2000;
const MAX_PIECES: usize = 30;
const CUT: &str = "The rest of this answer is in the chat on the web.";

#[derive(Debug)]
pub struct Piece {
    pub marked: String,
    pub plain: String,
}

/// `footer` is plain text.
pub fn pieces(kind: ChannelKind, markdown: &str, footer: &str) -> Vec<Piece> {
    let styled = Styled::new(markdown, footer);
    let marked = |range: Range<usize>| match kind {
        ChannelKind::Telegram => render::html(styled.runs(range)),
        ChannelKind::Discord => render::discord(styled.runs(range)),
    };
    let units = |text: &str| text.encode_utf16().count();
    let fits = |range: Range<usize>| match kind {
        ChannelKind::Telegram => {
            units(&styled.text[range.clone()]) <= TELEGRAM_UNITS
                && marked(range).matches("</").count() <= TELEGRAM_ENTITIES
        }
        ChannelKind::Discord => units(&marked(range)) <= DISCORD_UNITS,
    };
    let (text, mut start, mut pieces) = (styled.text.trim_end(), 0, Vec::new());
    loop {
        start = text.len() - text[start..].trim_start_matches('\n').len();
        if start == text.len() {
            return pieces;
        } else if pieces.len() == MAX_PIECES {
            pieces.push(Piece {
                marked: CUT.to_owned(),
                plain: CUT.to_owned(),
            });
            return pieces;
        }
        let end = end_of_piece(&styled, start..text.len(), fits);
        let shown = start..start + text[start..end].trim_end().len();
        pieces.extend((!shown.is_empty()).then(|| Piece {
            marked: marked(shown.clone()),
            plain: text[shown].to_owned(),
        }));
        start = end;
    }
}

/// Before a block of code that fits a message of its own, or else at the strongest break in the latter half of what fits.
fn end_of_piece(styled: &Styled, rest: Range<usize>, fits: impl Fn(Range<usize>) -> bool) -> usize {
    let (text, start) = (&styled.text, rest.start);
    // No character is more than three bytes for each of its units.
    let (mut most, mut too_far) = (
        text.ceil_char_boundary(start + 1),
        rest.end.min(start + 3 * TELEGRAM_UNITS) + 1,
    );
    if too_far > rest.end && fits(rest.clone()) {
        return rest.end;
    }
    while text.floor_char_boundary(most.midpoint(too_far)) > most {
        let middle = text.floor_char_boundary(most.midpoint(too_far));
        if fits(start..middle) {
            most = middle
        } else {
            too_far = middle
        }
    }
    let half = text.floor_char_boundary(start.midpoint(most));
    let before_code = styled
        .block_at(most)
        .filter(|block| block.start > start && fits(block.clone()))
        .map(|block| block.start);
    let at_breaks = ["\n\n", "\n", " "]
        .into_iter()
        .filter_map(|mark| Some(half + text[half..most].rfind(mark)? + mark.len()));
    before_code
        .into_iter()
        .chain(at_breaks)
        .find(|end| fits(start..start + text[start..*end].trim_end().len()))
        .unwrap_or(most)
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
        assert_eq!(marked(Discord, &"🦉".repeat(100_000)).last().unwrap(), CUT);
    }

    proptest::proptest! {
        #![proptest_config(proptest::prelude::ProptestConfig::with_cases(40))]
        #[test]
        fn every_piece_fits_and_no_word_is_lost(markdown in r"(\*\*|_|`|\n```\n|\n> |\n- |\n\n|\|| |<|[a🦉]{1,90}|\[a\]\(http://a\)){200,400}") {
            for kind in [Telegram, Discord] {
                let all = pieces(kind, &markdown, "");
                let (limit, counted): (_, fn(&Piece) -> &str) = if kind == Telegram { (4096, |piece| &piece.plain) } else { (2000, |piece| &piece.marked) };
                assert!(all.iter().all(|piece| (1..=limit).contains(&counted(piece).encode_utf16().count())));
                assert_eq!(all.iter().map(|piece| piece.marked.matches('🦉').count()).sum::<usize>(), Styled::new(&markdown, "").text.matches('🦉').count());
            }
        }
    }

    #[test]
    fn fuzz_no_piece_is_longer_than_discord_allows() {
        waypost_fuzz::text(
            &[
                "# É\n**a** _b_ [c](https://a.test) `d`\n\n> q\n\n1. x\n   - y\n\n|a|b|\n|-|-|\n|🦉|2|\n\n```rs\nfn a() {}\n```",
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
