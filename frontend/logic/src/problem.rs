//! Builds the problems that the frontend finds itself, and reads those in error replies.

use waypost_api::{ErrorReply, Problem, Undecided};

/// The code of a problem that says that the connection is lost. No reply has this code.
pub const UNREACHABLE: &str = "unreachable";
/// The code of a write that was refused because it would overwrite something.
pub const CONFLICT: &str = "conflict";
pub const NOT_FOUND: &str = "not_found";
/// The code with which the server says that it cannot serve for now.
const UNAVAILABLE: &str = "unavailable";

/// Returns a problem for a form to show. `field` is the name, in the API, of the field at fault.
pub fn problem(field: Option<&str>, message: impl Into<String>) -> Problem {
    Problem {
        code: "invalid".to_owned(),
        message: message.into(),
        field: field.map(str::to_owned),
    }
}

pub fn connection_lost() -> Problem {
    Problem {
        code: UNREACHABLE.to_owned(),
        message: "Waypost cannot be reached.".to_owned(),
        field: None,
    }
}

/// Returns the problem in a reply whose status is not a success.
pub fn from_reply(status: u16, status_text: &str, body: &str) -> Problem {
    if status == 503
        && let Ok(undecided) = serde_json::from_str::<Undecided>(body)
    {
        return problem(None, undecided.error);
    }

    let is_gateway_error = (502..=504).contains(&status);
    match serde_json::from_str::<ErrorReply>(body) {
        Ok(reply) if is_gateway_error && reply.error.code == UNAVAILABLE => Problem {
            message: reply.error.message,
            ..connection_lost()
        },
        Ok(reply) => reply.error,
        // A proxy has answered in Waypost's place.
        Err(_) if is_gateway_error => connection_lost(),
        Err(_) => problem(None, format!("The request failed: {status} {status_text}.")),
    }
}

/// Whether the problem is in `field`, or in a part of it such as `models[0].id`.
pub fn is_in_field(problem: &Problem, field: &str) -> bool {
    let Some(path) = &problem.field else {
        return false;
    };
    match path.strip_prefix(field) {
        Some(rest) => rest.is_empty() || rest.starts_with(['[', '.']),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn error_body(code: &str) -> String {
        json!({"error": {"code": code, "message": "It failed."}}).to_string()
    }

    #[test]
    fn the_servers_own_problem_is_passed_on() {
        assert_eq!(from_reply(409, "", &error_body(CONFLICT)).code, CONFLICT);
        assert_eq!(from_reply(503, "", &error_body("busy")).code, "busy");
    }

    #[test]
    fn a_proxys_error_page_is_a_lost_connection() {
        assert_eq!(from_reply(502, "Bad Gateway", "<html>"), connection_lost());
        assert_eq!(
            from_reply(413, "Too Large", "<html>").message,
            "The request failed: 413 Too Large."
        );
    }

    #[test]
    fn an_unavailable_server_is_a_lost_connection_with_its_own_message() {
        let problem = from_reply(503, "", &error_body(UNAVAILABLE));
        assert_eq!(problem.code, UNREACHABLE);
        assert_eq!(problem.message, "It failed.");
    }

    #[test]
    fn a_failed_decision_is_not_a_lost_connection() {
        let body = json!({"error": "It is overloaded.", "retry": true}).to_string();
        assert_eq!(
            from_reply(503, "", &body),
            problem(None, "It is overloaded.")
        );
    }

    #[test]
    fn a_field_includes_its_parts_but_not_a_longer_name() {
        let is_in = |path, field| is_in_field(&problem(path, ""), field);
        assert!(is_in(Some("models"), "models"));
        assert!(is_in(Some("models[0].id"), "models"));
        assert!(is_in(Some("worker.program"), "worker"));
        assert!(!is_in(Some("credential_ref"), "credential"));
        assert!(!is_in(None, "models"));
    }
}
