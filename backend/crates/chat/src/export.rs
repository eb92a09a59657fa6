//! A chat as a Markdown document: the chosen version of each turn, each answer with its receipt.

use waypost_api::{Status, Transcript, Turn};

pub fn markdown(transcript: &Transcript) -> String {
    let title = format!("# {}\n", transcript.chat.shown_title());
    [title]
        .into_iter()
        .chain(transcript.turns.iter().map(turn))
        .collect::<Vec<_>>()
        .join("\n")
}

fn turn(
    Turn {
        text,
        attachments,
        run,
        ..
    }: &Turn,
) -> String {
    let agent = run.agent.as_deref().unwrap_or("Answer");
    let end = (run.status != Status::Done)
        .then(|| format!("> [{}] {}", run.status, run.error.as_deref().unwrap_or("")));
    let blocks = [
        "## You".to_owned(),
        attachments
            .iter()
            .map(|attachment| format!("> Attached: {}\n", attachment.name))
            .collect(),
        closed(text),
        format!("## {agent}"),
        closed(&run.answer),
        end.unwrap_or_default(),
        format!("> {}", run.receipt().join(" · ")),
    ];
    let blocks: Vec<_> = blocks
        .iter()
        .map(|block| block.trim_end())
        .filter(|block| !block.is_empty())
        .collect();
    blocks.join("\n\n") + "\n"
}

/// An answer that was cut off inside a code block would otherwise swallow the rest of the document.
fn closed(text: &str) -> String {
    let mut open: Option<&str> = None;
    for line in text.lines().map(str::trim) {
        let Some(mark) = line.chars().next().filter(|mark| "`~".contains(*mark)) else {
            continue;
        };
        let (fence, rest) = line.split_at(line.len() - line.trim_start_matches(mark).len());
        match open {
            None if fence.len() >= 3 && !rest.contains('`') => open = Some(fence),
            Some(opening) if fence.starts_with(opening) && rest.is_empty() => open = None,
            _ => {}
        }
    }
    format!("{}\n{}", text.trim_end(), open.unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_code_block_that_is_still_open_is_closed() {
        assert_eq!(closed("````md\n```\ncut"), "````md\n```\ncut\n````");
        assert_eq!(
            closed("```\nwhole\n```\n```inline```"),
            "```\nwhole\n```\n```inline```\n"
        );
    }
}
