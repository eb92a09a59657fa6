//! Turns what people paste as a base URL into the one that is used. The dialog previews it; the server applies it.

const ENDPOINTS: [&str; 4] = ["/chat/completions", "/completions", "/embeddings", "/models"];

/// Drops surrounding space, trailing slashes and a pasted endpoint, and keeps the version as typed.
pub fn trim_base_url(typed: &str) -> &str {
    let url = typed.trim().trim_end_matches('/');
    let base = ENDPOINTS.iter().find_map(|endpoint| url.strip_suffix(endpoint));
    // In `http://models` the suffix is the host.
    base.filter(|base| !base.ends_with(":/")).unwrap_or(url).trim_end_matches('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_version_and_trims_the_rest() {
        for (typed, used) in [
            (" https://a.test/v1/ \n", "https://a.test/v1"),
            ("https://a.test/api/paas/v4", "https://a.test/api/paas/v4"),
            ("https://a.test/api/paas/v4/chat/completions/", "https://a.test/api/paas/v4"),
            ("https://a.test/v1//models", "https://a.test/v1"),
            ("https://a.test", "https://a.test"),
            ("http://models/", "http://models"),
        ] {
            assert_eq!(trim_base_url(typed), used);
        }
    }
}
