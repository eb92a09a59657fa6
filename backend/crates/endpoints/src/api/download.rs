//! Builds a response that a browser saves as a file, and never shows as a page.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

const ESCAPED_IN_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub fn download(media_type: &'static str, file_name: &str, body: impl IntoResponse) -> Response {
    let file_name = utf8_percent_encode(file_name, ESCAPED_IN_FILE_NAME);
    let disposition = format!("attachment; filename*=UTF-8''{file_name}");
    let headers = [
        (header::CONTENT_TYPE, media_type.to_owned()),
        (header::CONTENT_DISPOSITION, disposition),
    ];
    (headers, body).into_response()
}
