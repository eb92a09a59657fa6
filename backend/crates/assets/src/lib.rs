//! The frontend, built for wasm and embedded in the binary.
//!
//! Only the binary may depend on this crate. That way the backend compiles while the frontend does,
//! and an edit of the frontend recompiles none of the backend's libraries.

use waypost_core::frontend::{Asset, Frontend};

macro_rules! asset {
    ($name:literal) => {
        Asset {
            name: $name,
            plain: include_bytes!(concat!(env!("OUT_DIR"), "/assets/", $name)),
            brotli: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".br")),
            gzip: include_bytes!(concat!(env!("OUT_DIR"), "/", $name, ".gz")),
        }
    };
}

pub static FRONTEND: Frontend = Frontend {
    folder: concat!("/assets/", env!("FRONTEND_VERSION")),
    assets: include!(concat!(env!("OUT_DIR"), "/assets.rs")),
};
