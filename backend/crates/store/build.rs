//! `sqlx::migrate!` watches the migrations that exist, and would miss a new one.

fn main() {
    println!("cargo::rerun-if-changed=../../../migrations");
}
