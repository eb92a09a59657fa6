//! A file's text. Every error is a sentence that says why there is none.

mod child;
mod formats;

use std::sync::LazyLock;

use regex::Regex;
use waypost_api::{MAX_FILE_BYTES, extension};

pub use self::child::serve;
pub use self::formats::Format;

pub const MAX_TEXT_BYTES: usize = 8 << 20;

pub async fn text(name: &str, bytes: &[u8]) -> Result<String, String> {
    require_size(name, bytes.len() as u64)?;
    let text = match Format::of(name) {
        Some(format) => child::convert(format, bytes).await?,
        None => decode(bytes)?,
    };
    if text.len() > MAX_TEXT_BYTES {
        return Err(format!(
            "Its text is larger than {} MiB.",
            MAX_TEXT_BYTES >> 20
        ));
    }
    Ok(text)
}

/// So that a file that is too large need not be read.
pub fn require_size(name: &str, bytes: u64) -> Result<(), String> {
    let limit = if Format::of(name).is_some() {
        MAX_FILE_BYTES
    } else {
        MAX_TEXT_BYTES
    };
    if bytes > limit as u64 {
        Err(format!("It is larger than {} MiB.", limit >> 20))
    } else {
        Ok(())
    }
}

/// UTF-8, or UTF-16 with a byte-order mark. Every line ends in a line feed.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        Err("It holds NUL bytes, so it is not text, HTML, PDF or DOCX, or it is UTF-16 without a byte-order mark."
            .to_owned())
    } else if is_malformed {
        Err("It is neither UTF-8 nor UTF-16 with a byte-order mark. Save it as UTF-8.".to_owned())
    } else {
        Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
    }
}

/// Whether its name says that it holds keys or passwords.
pub fn is_key_file(name: &str) -> bool {
    const EXTENSIONS: [&str; 14] = [
        "env", "gpg", "jks", "kdb", "kdbx", "key", "keystore", "ovpn", "p12", "p8", "pem", "pfx",
        "ppk", "tfstate",
    ];
    static NAMES: LazyLock<Regex> = LazyLock::new(|| {
        let ssh = r"id_(rsa|dsa|ecdsa|ed25519).*|ssh_host_.*_key";
        Regex::new(&format!(
            r"(?i)^({ssh}|kubeconfig|htpasswd|(credentials|secrets?)(\.(json|ya?ml|toml|ini))?)$"
        ))
        .expect("it is valid")
    });
    EXTENSIONS.contains(&extension(name).as_str()) || NAMES.is_match(name)
}

/// A note that only mentions such a heading holds none.
pub fn holds_private_key(text: &str) -> bool {
    static KEY: LazyLock<Regex> = LazyLock::new(|| {
        let armoured =
            r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s-u:[[:ascii:]]{0,160}?)[A-Za-z0-9+/]{40}";
        Regex::new(&format!(
            r"{armoured}|AGE-SECRET-KEY-1[A-Z0-9]{{50}}|PrivateKey *= *[A-Za-z0-9+/]{{43}}="
        ))
        .expect("it is valid")
    });
    KEY.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_are_told_from_notes_about_keys() {
        assert!(
            ["id_ed25519", "server.PEM", "prod.env", "secrets.yaml"]
                .into_iter()
                .all(is_key_file)
        );
        assert!(
            !["keys.md", "secrets.md", "monkey", "id_card.txt"]
                .into_iter()
                .any(is_key_file)
        );
        let heading = "-----BEGIN OPENSSH PRIVATE KEY-----";
        assert!(holds_private_key(&format!(
            "Backup:\n{heading}\n{}",
            "b3Bl".repeat(16)
        )));
        assert!(!holds_private_key(&format!(
            "Such a file begins with {heading}, and must stay private."
        )));
    }
}
