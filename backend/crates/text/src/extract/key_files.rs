//! Recognises files that hold keys or passwords, by their name or by their text.

use std::sync::LazyLock;

use regex::Regex;
use waypost_api::extension;

const KEY_EXTENSIONS: [&str; 14] = [
    "env", "gpg", "jks", "kdb", "kdbx", "key", "keystore", "ovpn", "p12", "p8", "pem", "pfx",
    "ppk", "tfstate",
];

static KEY_FILE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    let ssh = r"id_(rsa|dsa|ecdsa|ed25519).*|ssh_host_.*_key";
    let credentials = r"(credentials|secrets?)(\.(json|ya?ml|toml|ini))?";
    let pattern = format!("(?i)^({ssh}|kubeconfig|htpasswd|{credentials})$");
    Regex::new(&pattern).expect("the pattern is valid")
});

static PRIVATE_KEY: LazyLock<Regex> = LazyLock::new(|| {
    let pem =
        r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-----(?s-u:[[:ascii:]]{0,160}?)[A-Za-z0-9+/]{40}";
    let age = r"AGE-SECRET-KEY-1[A-Z0-9]{50}";
    let wireguard = r"PrivateKey *= *[A-Za-z0-9+/]{43}=";
    Regex::new(&format!("{pem}|{age}|{wireguard}")).expect("the pattern is valid")
});

/// Returns whether a file's name says that it holds keys or passwords.
pub fn is_key_file(name: &str) -> bool {
    KEY_EXTENSIONS.contains(&extension(name).as_str()) || KEY_FILE_NAME.is_match(name)
}

/// Returns whether the text holds a private key. A note that only mentions the heading of one does
/// not count.
pub fn holds_private_key(text: &str) -> bool {
    PRIVATE_KEY.is_match(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn key_files_are_told_from_notes_by_their_name() {
        for name in ["id_ed25519", "server.PEM", "prod.env", "secrets.yaml"] {
            assert!(is_key_file(name), "{name}");
        }
        for name in ["keys.md", "secrets.md", "monkey", "id_card.txt"] {
            assert!(!is_key_file(name), "{name}");
        }
    }

    #[test]
    fn keys_are_told_from_notes_about_keys() {
        let heading = "-----BEGIN OPENSSH PRIVATE KEY-----";
        let key = format!("Backup:\n{heading}\n{}", "b3Bl".repeat(16));
        let note = format!("Such a file begins with {heading}, and must stay private.");
        assert!(holds_private_key(&key));
        assert!(!holds_private_key(&note));
    }
}
