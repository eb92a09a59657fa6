//! Members, who come in by a link and talk to the server as a browser does.

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::{PASSWORD, Response, Server, string};

pub struct Person<'a> {
    pub server: &'a Server,
    pub cookie: String,
}

impl Server {
    pub async fn form(&self, path: &str, fields: &[(&str, &str)]) -> Response {
        let request = self
            .anonymous("POST", path)
            .header("content-type", "application/x-www-form-urlencoded");
        Response::to(request.body(serde_urlencoded::to_string(fields).unwrap())).await
    }

    pub async fn use_link(&self, invitation: &Value) -> Response {
        let token = string(&invitation["link"])
            .split_once("/setup?token=")
            .unwrap()
            .1;
        self.form(
            "/setup",
            &[
                ("token", token),
                ("name", "ignored"),
                ("password", PASSWORD),
            ],
        )
        .await
    }

    /// Gives their endpoint too.
    pub async fn member(&self, name: &str) -> (Person<'_>, String) {
        let invitation = self.post("members", json!({"name": name})).await.ok();
        (
            self.person(&self.use_link(&invitation).await),
            format!("members/{}", string(&invitation["id"])),
        )
    }

    #[track_caller]
    pub fn person(&self, logged_in: &Response) -> Person<'_> {
        assert_eq!(logged_in.status, 303, "{}", logged_in.text);
        Person {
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

impl Person<'_> {
    pub fn request(&self, method: &str, path: &str) -> RequestBuilder {
        self.server
            .anonymous(method, path)
            .header("cookie", &self.cookie)
            .header("sec-fetch-site", "same-origin")
    }

    pub async fn send(&self, method: &str, endpoint: &str, body: Value) -> Response {
        Response::to(
            self.request(method, &format!("/api/v1/{endpoint}"))
                .json(&body),
        )
        .await
    }

    pub async fn get(&self, endpoint: &str) -> Response {
        Response::to(self.request("GET", &format!("/api/v1/{endpoint}"))).await
    }

    /// Gives the ids of the chat and of its run, which has ended.
    pub async fn ask(&self, text: &str) -> (String, String) {
        let chat = string(
            &self
                .send("POST", "chats", json!({"title": text}))
                .await
                .ok()["id"],
        )
        .to_owned();
        let run = self.turn(&chat, json!({"text": text})).await;
        (chat, string(&run["id"]).to_owned())
    }

    /// Gives the run once it has ended.
    pub async fn turn(&self, chat: &str, message: Value) -> Value {
        let sent = self
            .send("POST", &format!("chats/{chat}/messages"), message)
            .await
            .ok();
        let run = format!("runs/{}", string(&sent["run_id"]));
        self.get(&format!("{run}/events")).await.ok();
        self.get(&run).await.ok()
    }
}
