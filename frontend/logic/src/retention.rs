//! Words what a shorter retention would remove.

use waypost_api::RetentionPreview;

/// Lists what would be removed, without the kinds of which there are none. `counted` writes a count
/// with its noun.
pub fn removal_warning(preview: &RetentionPreview, counted: fn(usize, &str) -> String) -> String {
    let phrase = |count: i64, noun| (count > 0).then(|| counted(count as usize, noun));
    let mut removed = Vec::new();
    removed.extend(phrase(preview.chats, "chat"));
    removed.extend(phrase(preview.missions, "ended mission"));
    removed.extend(phrase(preview.runs, "receipt"));
    let shortened_noun = if preview.chats > 0 {
        "other chat"
    } else {
        "chat"
    };
    if let Some(chats) = phrase(preview.shortened_chats, shortened_noun) {
        removed.push(format!("the older messages of {chats}"));
    }

    let Some(mut list) = removed.pop() else {
        return "No chat is that old yet. From now on, everyone's content is removed permanently \
                at that age."
            .to_owned();
    };
    if !removed.is_empty() {
        list = format!("{} and {list}", removed.join(", "));
    }
    format!("This removes {list} now, for all members. That cannot be undone.")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn warning(chats: i64, shortened_chats: i64, runs: i64) -> String {
        let preview = RetentionPreview {
            chats,
            shortened_chats,
            missions: 0,
            runs,
        };
        removal_warning(&preview, |count, noun| format!("{count} {noun}"))
    }

    #[test]
    fn only_what_would_be_removed_is_listed() {
        assert!(warning(0, 0, 0).starts_with("No chat is that old yet."));
        assert!(warning(1, 0, 0).starts_with("This removes 1 chat now,"));
        assert!(warning(0, 1, 0).starts_with("This removes the older messages of 1 chat now,"));
        assert_eq!(
            warning(1, 1, 1),
            "This removes 1 chat, 1 receipt and the older messages of 1 other chat now, \
             for all members. That cannot be undone."
        );
    }
}
