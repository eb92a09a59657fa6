//! Starting and stopping, with a private Postgres and with an outside one.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;

use crate::support::*;

#[track_caller]
fn assert_one_sentence(said: &str, words: &str) {
    assert!(said.contains(words) && said.ends_with('.') && !said.contains('\n') && !said.contains(". "), "{said}");
}

#[tokio::test]
async fn a_taken_port_and_a_taken_folder_each_get_one_sentence() {
    let server = Launch::new().start().await;
    assert_one_sentence(&server.launch.refusal().await, "Another Waypost is using");
    let address = server.url.trim_start_matches("http://");
    assert_one_sentence(&Launch::new().with("WAYPOST_LISTEN", address).refusal().await, "already in use");
    assert_eq!(Response::to(server.anonymous("GET", "/readyz")).await.status, 200);
}

#[tokio::test]
async fn data_from_another_major_version_gets_one_sentence_and_is_left_alone() {
    let launch = Launch::new().start().await.stop();
    let marker = launch.path("data/postgres/PG_VERSION");
    fs::write(&marker, "12\n").unwrap();
    assert_one_sentence(&launch.refusal().await, "is from Postgres 12");
    assert_eq!(fs::read_to_string(marker).unwrap(), "12\n");
}

#[tokio::test]
async fn without_postgres_it_says_how_to_install_one() {
    let launch = Launch::new();
    let said =
        launch.clone().with("WAYPOST_POSTGRES_BIN", launch.path("secrets").display().to_string()).refusal().await;
    assert!(said.contains("needs Postgres 15") && said.lines().last().unwrap().contains("postgresql"), "{said}");
}

#[tokio::test]
async fn bad_secret_settings_are_named_but_not_repeated() {
    for name in ["WAYPOST_ADMIN_TOKEN", "WAYPOST_SECRET_KEY", "WAYPOST_ADMIN_PASSWORD", "DATABASE_URL"] {
        let said = Launch::new().with(name, "hunter2").refusal().await;
        assert!(said.starts_with(name) && !said.contains("hunter2"), "{said}");
    }
}

#[tokio::test]
async fn the_private_postgres_stops_with_the_server_however_that_ends() {
    let launch = Launch::new().start().await.stop();
    let running = launch.path("data/postgres/postmaster.pid");
    assert!(!running.exists());
    let server = launch.start().await;
    assert!(running.exists());
    let launch = server.kill();
    if cfg!(target_os = "linux") {
        eventually(async || (!running.exists()).then_some(())).await;
    }
    assert_eq!(launch.start().await.get("me").await["name"], "admin");
}

#[tokio::test]
async fn a_folder_may_have_spaces_and_be_too_long_for_a_socket() {
    let launch = Launch::new();
    let folder = launch.path(&format!("Application Support, é/{}", "long".repeat(30)));
    fs::create_dir_all(&folder).unwrap();
    for inner in folder.ancestors().take(2) {
        fs::set_permissions(inner, fs::Permissions::from_mode(0o755)).unwrap();
    }
    assert_eq!(
        launch.with("WAYPOST_DATA_DIR", folder.display().to_string()).start().await.get("me").await["name"],
        "admin"
    );
}

#[tokio::test]
async fn database_url_names_an_outside_postgres() {
    let host = Launch::new().start().await;
    sqlx::raw_sql("CREATE DATABASE outside").execute(&host.database().await).await.unwrap();
    let url = format!("postgres://waypost@localhost/outside?host={}", host.launch.path("data/socket").display());
    let (server, _a, _b) = pair_with(Launch::new().with("DATABASE_URL", url)).await;
    assert_eq!(server.ask().await["status"], "done");
    assert!(!server.launch.path("data/postgres").exists());
    assert_eq!(host.get("runs").await["items"], json!([]));
}
