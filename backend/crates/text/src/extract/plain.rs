//! Decodes a plain text file.

/// Decodes UTF-8, or UTF-16 with a byte-order mark. Every line ending becomes a line feed.
pub fn decode(bytes: &[u8]) -> Result<String, String> {
    let (text, _encoding, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if text.contains('\0') {
        let message = "It holds NUL bytes, so it is not text, HTML, PDF or DOCX, \
                       or it is UTF-16 without a byte-order mark.";
        return Err(message.to_owned());
    }
    if is_malformed {
        let message = "It is neither UTF-8 nor UTF-16 with a byte-order mark. Save it as UTF-8.";
        return Err(message.to_owned());
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}
