//! Turns what people paste as a base URL into the one that is used. The frontend previews the
//! result, and the server applies it.

use crate::Driver;

/// Drops surrounding space, trailing slashes and a pasted endpoint. The version is kept as typed
/// where the driver's base URL holds one, and dropped where the driver adds it.
pub fn trim_base_url(driver: Driver, typed: &str) -> &str {
    let endpoints: &[&str] = match driver {
        Driver::OpenaiCompat | Driver::OpenaiResponses => &[
            "/chat/completions",
            "/completions",
            "/responses",
            "/embeddings",
            "/models",
        ],
        Driver::Anthropic | Driver::ClaudeCode => &["/v1/messages", "/v1/models", "/v1"],
        Driver::Bedrock => &[],
        Driver::SystemOne => &["/v1/systemone", "/v1/models", "/v1"],
    };
    let url = typed.trim().trim_end_matches('/');
    for endpoint in endpoints {
        if let Some(base) = url.strip_suffix(endpoint) {
            // In `http://models`, what looks like an endpoint is the host.
            let is_host = base.ends_with(":/");
            return if is_host {
                url
            } else {
                base.trim_end_matches('/')
            };
        }
    }
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_version_and_trims_the_rest() {
        for (typed, used) in [
            (" https://a.test/v1/ \n", "https://a.test/v1"),
            ("https://a.test/api/paas/v4", "https://a.test/api/paas/v4"),
            (
                "https://a.test/api/paas/v4/chat/completions/",
                "https://a.test/api/paas/v4",
            ),
            ("https://a.test/v1//models", "https://a.test/v1"),
            ("https://a.test", "https://a.test"),
            ("http://models/", "http://models"),
        ] {
            assert_eq!(trim_base_url(Driver::OpenaiCompat, typed), used);
        }
        for typed in [
            "https://a.test/x/v1/",
            "https://a.test/x/v1/messages",
            "https://a.test/x",
        ] {
            assert_eq!(trim_base_url(Driver::Anthropic, typed), "https://a.test/x");
        }
    }
}
