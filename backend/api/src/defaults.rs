//! Holds defaults for `#[serde(default = "…")]`, which takes a function and not a value.

pub(crate) fn yes() -> bool {
    true
}
