//! The state that axum passes to every handler.

use std::ops::Deref;
use std::sync::Arc;

use waypost_core::frontend::Frontend;

use waypost_app::App;

/// The services and the embedded frontend. It dereferences to [`App`].
#[derive(Clone)]
pub struct AppState {
    pub app: Arc<App>,
    pub frontend: &'static Frontend,
}

impl Deref for AppState {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}
