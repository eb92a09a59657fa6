//! Plain text with a style for each span of it. It has only the styles that both messengers show.

use std::ops::Range;

#[derive(Clone, Default, PartialEq)]
pub(super) struct Style {
    pub bold: bool,
    pub italic: bool,
    pub struck: bool,
    pub quoted: bool,
    pub inline_code: bool,
    /// In a code block, this is its language, which may be empty.
    pub code_block: Option<String>,
    pub link: Option<String>,
}

/// A stretch of text that has one style.
pub(super) struct Span<'a> {
    pub text: &'a str,
    pub style: &'a Style,
}

#[derive(Default)]
pub(super) struct StyledText {
    pub text: String,
    /// These cover the whole text in order, and two neighbours never have the same style.
    ranges: Vec<StyledRange>,
}

struct StyledRange {
    range: Range<usize>,
    style: Style,
}

impl StyledText {
    pub fn push(&mut self, text: &str, style: Style) {
        let start = self.text.len();
        self.text += text;
        let end = self.text.len();
        match self.ranges.last_mut() {
            Some(last) if last.style == style => last.range.end = end,
            _ => self.ranges.push(StyledRange {
                range: start..end,
                style,
            }),
        }
    }

    pub fn last_style(&self) -> Option<&Style> {
        self.ranges.last().map(|last| &last.style)
    }

    /// Returns the spans of a part of the text, with the first and the last cut to fit it.
    pub fn spans(&self, part: Range<usize>) -> Vec<Span<'_>> {
        let mut spans = Vec::new();
        for StyledRange { range, style } in &self.ranges[self.index_at(part.start)..] {
            let start = range.start.max(part.start);
            if start >= part.end {
                break;
            }
            let text = &self.text[start..range.end.min(part.end)];
            spans.push(Span { text, style });
        }
        spans
    }

    /// Returns the range of the code block that holds this position, if one does.
    pub fn code_block_at(&self, position: usize) -> Option<Range<usize>> {
        let found = self.ranges.get(self.index_at(position))?;
        found
            .style
            .code_block
            .is_some()
            .then(|| found.range.clone())
    }

    /// Returns the index of the range that holds a position.
    fn index_at(&self, position: usize) -> usize {
        self.ranges
            .partition_point(|styled| styled.range.end <= position)
    }
}
