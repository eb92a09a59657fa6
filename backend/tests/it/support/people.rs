//! A client for members, who join by a set-up link and then talk to the server as a browser does.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{PASSWORD, Response, Server, string};

pub struct Session<'a> {
    pub server: &'a Server,
    pub cookie: String,
}

impl Server {
    pub async fn post_form(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        let request = self
            .anonymous_request("POST", path)
            .header("content-type", "application/x-www-form-urlencoded");
        Response::fetch(request.body(serde_urlencoded::to_string(fields).unwrap())).await
    }

    pub async fn use_setup_link(&self, invitation: &Value) -> Response {
        let token = string(&invitation["link"])
            .split_once("/setup?token=")
            .unwrap()
            .1;
        self.post_form(
            "/setup",
            &[
                ("token", token),
                ("name", "ignored"),
                ("password", PASSWORD),
            ],
        )
        .await
    }

    /// Invites a member and logs them in. Returns their session and the member's endpoint.
    pub async fn add_member(&self, name: &str) -> (Session<'_>, String) {
        let invitation = self
            .post("members", json!({"name": name}))
            .await
            .assert_ok();
        (
            self.session_from(&self.use_setup_link(&invitation).await),
            format!("members/{}", string(&invitation["id"])),
        )
    }

    /// Returns the session whose cookie a successful login has set.
    #[track_caller]
    pub fn session_from(&self, logged_in: &Response) -> Session<'_> {
        assert_eq!(logged_in.status, 303, "{}", logged_in.text);
        Session {
            server: self,
            cookie: logged_in
                .header("set-cookie")
                .split(';')
                .next()
                .unwrap()
                .to_owned(),
        }
    }
}

impl Session<'_> {
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.server
            .anonymous_request(method, path)
            .header("cookie", &self.cookie)
            .header("sec-fetch-site", "same-origin")
    }

    pub async fn send(&self, method: &str, endpoint: &str, body: Value) -> Response {
        Response::fetch(
            self.request(method, &format!("/api/v1/{endpoint}"))
                .json(&body),
        )
        .await
    }

    pub async fn get(&self, endpoint: &str) -> Response {
        Response::fetch(self.request("GET", &format!("/api/v1/{endpoint}"))).await
    }

    /// Sends a message in a new chat and waits for the answer. Returns the ids of the chat and of
    /// the run.
    pub async fn ask_in_new_chat(&self, text: &str) -> (String, String) {
        let chat = string(
            &self
                .send("POST", "chats", json!({"title": text}))
                .await
                .assert_ok()["id"],
        )
        .to_owned();
        let run = self.run_turn(&chat, json!({"text": text})).await;
        (chat, string(&run["id"]).to_owned())
    }

    /// Sends a message, and returns its run once that has ended.
    pub async fn run_turn(&self, chat: &str, message: Value) -> Value {
        let sent = self
            .send("POST", &format!("chats/{chat}/messages"), message)
            .await
            .assert_ok();
        let run = format!("runs/{}", string(&sent["run_id"]));
        self.get(&format!("{run}/events")).await.assert_ok();
        self.get(&run).await.assert_ok()
    }
}
