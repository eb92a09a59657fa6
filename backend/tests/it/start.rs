//! Tests starting and stopping the server, with a private Postgres and with an external one.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::*;

#[track_caller]
fn assert_one_sentence(said: &str, words: &str) {
    assert!(
        said.contains(words) && said.ends_with('.') && !said.contains('\n') && !said.contains(". "),
        "{said}"
    );
}

#[tokio::test]
async fn a_taken_port_and_a_taken_folder_each_get_one_sentence() {
    let server = Launch::with_private_postgres().start().await;
    assert_one_sentence(&server.launch.refusal().await, "Another Waypost is using");
    let address = server.url.trim_start_matches("http://");
    assert_one_sentence(
        &Launch::with_private_postgres()
            .with("WAYPOST_LISTEN", address)
            .refusal()
            .await,
        "already in use",
    );
    assert_eq!(
        Response::fetch(server.anonymous_request("GET", "/readyz"))
            .await
            .status,
        200
    );
}

#[tokio::test]
async fn data_from_another_major_version_gets_one_sentence_and_is_left_alone() {
    let launch = Launch::with_private_postgres().start().await.stop();
    let marker = launch.path("data/postgres/PG_VERSION");
    fs::write(&marker, "12\n").unwrap();
    assert_one_sentence(&launch.refusal().await, "is from Postgres 12");
    assert_eq!(fs::read_to_string(marker).unwrap(), "12\n");
}

#[tokio::test]
async fn without_postgres_it_says_how_to_install_one() {
    let launch = Launch::with_private_postgres();
    let said = launch
        .clone()
        .with(
            "WAYPOST_POSTGRES_BIN",
            launch.path("secrets").display().to_string(),
        )
        .refusal()
        .await;
    assert!(
        said.contains("needs Postgres 15") && said.lines().last().unwrap().contains("postgresql"),
        "{said}"
    );
}

#[tokio::test]
async fn without_postgres_it_downloads_one_once_and_only_with_the_right_digest() {
    let installed = Launch::with_private_postgres().start().await.stop();
    let options = fs::read_to_string(installed.path("data/postgres/postmaster.opts")).unwrap();
    let bin = options.split_once("/postgres \"").unwrap().0;
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    for program in ["postgres", "initdb", "pg_ctl"] {
        let script = format!("#!/bin/sh\nexec {bin}/{program} \"$@\"\n");
        let mut header = tar::Header::new_gnu();
        header.set_size(script.len() as u64);
        header.set_mode(0o755);
        archive
            .append_data(
                &mut header,
                format!("postgresql/bin/{program}"),
                script.as_bytes(),
            )
            .unwrap();
    }
    let archive = archive.into_inner().unwrap().finish().unwrap();
    let digest: String = Sha256::digest(&archive)
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let mirror =
        MockSite::start(axum::Router::new().route("/pg.tar.gz", axum::routing::get(archive))).await;

    let launch = Launch::with_private_postgres();
    let launch = launch.clone().with(
        "WAYPOST_POSTGRES_BIN",
        launch.path("secrets").display().to_string(),
    );
    for (name, cause) in [
        ("gone.tar.gz", "404"),
        (
            "pg.tar.gz",
            &format!("its SHA-256 is {digest}, and should be"),
        ),
    ] {
        let said = launch
            .clone()
            .with("WAYPOST_POSTGRES_ARCHIVE", format!("{}/{name}", mirror.url))
            .refusal()
            .await;
        assert!(
            said.contains(cause) && said.lines().last().unwrap().contains("postgresql"),
            "{said}"
        );
        assert!(!launch.path("data/programs").exists());
    }
    let launch = launch
        .with(
            "WAYPOST_POSTGRES_ARCHIVE",
            format!("{}/pg.tar.gz", mirror.url),
        )
        .with("WAYPOST_POSTGRES_SHA256", digest);
    let server = launch.start().await;
    assert!(server.log().contains("100%"), "{}", server.log());
    drop(mirror);
    let server = server.stop().start().await;
    assert!(!server.log().contains("download") && server.get("me").await["name"] == "admin");
}

#[tokio::test]
async fn bad_secret_settings_are_named_but_not_repeated() {
    for name in [
        "WAYPOST_ADMIN_TOKEN",
        "WAYPOST_SECRET_KEY",
        "WAYPOST_ADMIN_PASSWORD",
        "DATABASE_URL",
    ] {
        let said = Launch::with_private_postgres()
            .with(name, "hunter2")
            .refusal()
            .await;
        assert!(
            said.starts_with(name) && !said.contains("hunter2"),
            "{said}"
        );
    }
}

#[tokio::test]
async fn the_private_postgres_stops_with_the_server_however_that_ends() {
    let launch = Launch::with_private_postgres().start().await.stop();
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
    let launch = Launch::with_private_postgres();
    let folder = launch.path(&format!("Application Support, é/{}", "long".repeat(30)));
    fs::create_dir_all(&folder).unwrap();
    for inner in folder.ancestors().take(2) {
        fs::set_permissions(inner, fs::Permissions::from_mode(0o755)).unwrap();
    }
    assert_eq!(
        launch
            .with("WAYPOST_DATA_DIR", folder.display().to_string())
            .start()
            .await
            .get("me")
            .await["name"],
        "admin"
    );
}

#[tokio::test]
async fn database_url_names_an_outside_postgres() {
    let host = Launch::with_private_postgres().start().await;
    sqlx::raw_sql("CREATE DATABASE outside")
        .execute(&host.database().await)
        .await
        .unwrap();
    let url = format!(
        "postgres://waypost@localhost/outside?host={}",
        host.launch.path("data/socket").display()
    );
    let (server, _a, _b) = launch_with_two_providers(Launch::new().with("DATABASE_URL", url)).await;
    assert_eq!(server.say_hello().await["status"], "done");
    assert!(!server.launch.path("data/postgres").exists());
    assert_eq!(host.get("runs").await["items"], json!([]));
}
