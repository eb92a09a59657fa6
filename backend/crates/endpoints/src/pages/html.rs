//! Renders a template as the body of a response.

use askama::Template;
use axum::response::Html;
use waypost_core::error::{Error, Result};

pub fn render(page: &impl Template) -> Result<Html<String>> {
    let html = page.render().map_err(Error::internal)?;
    Ok(Html(html))
}
