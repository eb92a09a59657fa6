//! The form in which the binary hands the built frontend to the server.

/// The built frontend, which the binary embeds.
pub struct Frontend {
    /// The path under which the files are served. It holds a hash of them all, so browsers can
    /// cache them forever.
    pub folder: &'static str,
    pub assets: &'static [Asset],
}

/// One file of the frontend, with its compressed copies.
pub struct Asset {
    pub name: &'static str,
    pub plain: &'static [u8],
    pub brotli: &'static [u8],
    pub gzip: &'static [u8],
}
