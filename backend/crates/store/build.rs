//! Rebuilds the crate when a migration is added. `sqlx::migrate!` watches only the migrations that
//! already exist.

fn main() {
    println!("cargo::rerun-if-changed=../../../migrations");
}
