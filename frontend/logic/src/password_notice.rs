//! Words the notice that an admin has made links which set a person's password.

use chrono::{DateTime, Utc};
use waypost_api::PasswordNotice;

/// Says who made each link, and whether it was used. `time_text` writes a time for the reader.
pub fn links_text(notices: &[PasswordNotice], time_text: fn(DateTime<Utc>) -> String) -> String {
    if let [notice] = notices {
        let made_at = time_text(notice.made_at);
        let usage = match notice.used_at {
            Some(used_at) => format!("It was used on {}.", time_text(used_at)),
            None => "It has not been used.".to_owned(),
        };
        let admin = &notice.made_by;
        return format!("On {made_at}, {admin} made a link that sets your password. {usage}");
    }

    let mut links = Vec::new();
    for notice in notices {
        let made_at = time_text(notice.made_at);
        let usage = match notice.used_at {
            Some(used_at) => format!("used on {}", time_text(used_at)),
            None => "not used".to_owned(),
        };
        links.push(format!("by {} on {made_at} ({usage})", notice.made_by));
    }
    format!(
        "{} links that set your password were made: {}.",
        links.len(),
        links.join("; ")
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(used: &[bool]) -> String {
        let notice = |is_used: &bool| PasswordNotice {
            made_by: "ada".to_owned(),
            made_at: DateTime::UNIX_EPOCH,
            used_at: is_used.then_some(DateTime::UNIX_EPOCH),
        };
        let notices: Vec<_> = used.iter().map(notice).collect();
        links_text(&notices, |_| "Monday".to_owned())
    }

    #[test]
    fn one_link_has_its_own_sentences() {
        assert_eq!(
            text(&[false]),
            "On Monday, ada made a link that sets your password. It has not been used."
        );
    }

    #[test]
    fn several_links_share_one_sentence() {
        assert_eq!(
            text(&[true, false]),
            "2 links that set your password were made: by ada on Monday (used on Monday); \
             by ada on Monday (not used)."
        );
    }
}
