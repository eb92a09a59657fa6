//! What the browser provides: addresses, the clipboard and local time. All of it works over plain HTTP.

use std::sync::LazyLock;

use chrono::{DateTime, NaiveDate, NaiveTime, Utc};
use js_sys::{Date, JSON};
use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{HtmlDocument, HtmlElement, HtmlTextAreaElement};

static PREFIX: LazyLock<String> = LazyLock::new(|| {
    document()
        .document_element()
        .and_then(|html| html.get_attribute("data-prefix"))
        .unwrap_or_default()
});

/// It decides only what is shown. The server checks each request.
pub fn is_admin() -> bool {
    document()
        .query_selector("meta[name=role][content=admin]")
        .is_ok_and(|role| role.is_some())
}

/// The page that code has asked for, and whether it replaces this one in the history. The frame, which has the
/// router, goes there.
pub static DESTINATION: LazyLock<ArcRwSignal<Option<(String, bool)>>> =
    LazyLock::new(ArcRwSignal::default);

/// A path of Waypost's, under the prefix that it is served at.
pub fn href(path: &str) -> String {
    format!("{}{path}", *PREFIX)
}

/// The whole address of a path, as this page was reached.
pub fn address(path: &str) -> String {
    format!("{}{}", location().origin().unwrap_or_default(), href(path))
}

pub fn go(path: &str) {
    DESTINATION.set(Some((href(path), false)));
}

/// For leaving a dialog or something deleted, which Back should not return to.
pub fn leave_for(path: &str) {
    DESTINATION.set(Some((href(path), true)));
}

/// Not on a touch screen, where the focus would raise a keyboard over what there is to read.
pub fn focus_soon(selector: &'static str) {
    if window()
        .match_media("(pointer: coarse)")
        .is_ok_and(|touch| touch.is_none_or(|touch| !touch.matches()))
    {
        request_animation_frame(move || {
            if let Ok(Some(element)) = document().query_selector(selector) {
                let _ = element.unchecked_into::<HtmlElement>().focus();
            }
        });
    }
}

/// The path of a named object, such as `/agents/Deep%20research`. The API has it under the same one.
pub fn path_of(collection: &str, name: &str) -> String {
    format!("/{collection}/{}", encode(name))
}

pub fn document_href(source: &str, path: &str) -> String {
    href(&format!(
        "/documents?source={}&path={}",
        encode(source),
        encode(path)
    ))
}

pub fn folder_href(source: &str, folder: &str) -> String {
    href(&format!(
        "/documents?source={}&folder={}",
        encode(source),
        encode(folder)
    ))
}

pub fn encode(text: &str) -> String {
    js_sys::encode_uri_component(text).into()
}

pub fn focused() -> Option<HtmlElement> {
    document().active_element()?.dyn_into().ok()
}

/// The clipboard API exists only in a secure context, so this copies a selection, which works everywhere.
pub fn copy(text: &str) -> Result<bool, JsValue> {
    let before = focused();
    // While a dialog is open, nothing outside it can be selected.
    let parent = document()
        .query_selector("dialog[open]")?
        .or_else(|| document().body().map(Into::into));
    let area: HtmlTextAreaElement = document().create_element("textarea")?.unchecked_into();
    area.set_class_name("unseen");
    area.set_read_only(true);
    area.set_value(text);
    parent.ok_or(JsValue::NULL)?.append_child(&area)?;
    area.select();
    let copied = document()
        .unchecked_into::<HtmlDocument>()
        .exec_command("copy");
    area.remove();
    before.map(|element| element.focus()).transpose()?;
    copied
}

/// Such as `Europe/Berlin`.
pub fn time_zone() -> String {
    let options = js_sys::Intl::DateTimeFormat::default().resolved_options();
    js_sys::Reflect::get(&options, &"timeZone".into())
        .ok()
        .and_then(|zone| zone.as_string())
        .unwrap_or("UTC".to_owned())
}

pub fn clock_time(time: DateTime<Utc>) -> String {
    local(time, r#"{"hour": "numeric", "minute": "2-digit"}"#)
}

pub fn day_and_time(time: DateTime<Utc>) -> String {
    local(
        time,
        r#"{"month": "short", "day": "numeric", "hour": "numeric", "minute": "2-digit"}"#,
    )
}

/// “Today”, “Yesterday” or the date, in the browser's time zone.
pub fn day(time: DateTime<Utc>) -> String {
    let (then, today) = (date(time), Date::new_0());
    let yesterday = Date::new_with_year_month_day(
        today.get_full_year(),
        today.get_month() as i32,
        today.get_date() as i32 - 1,
    );
    match then.to_date_string() {
        day if day == today.to_date_string() => "Today".to_owned(),
        day if day == yesterday.to_date_string() => "Yesterday".to_owned(),
        _ if then.get_full_year() == today.get_full_year() => {
            local(time, r#"{"month": "long", "day": "numeric"}"#)
        }
        _ => local(time, r#"{"dateStyle": "long"}"#),
    }
}

/// Such as “December 2026”.
pub fn month(day: NaiveDate) -> String {
    local(
        day.and_time(NaiveTime::MIN).and_utc(),
        r#"{"month": "long", "year": "numeric", "timeZone": "UTC"}"#,
    )
}

pub fn today_utc() -> NaiveDate {
    DateTime::from_timestamp_millis(Date::now() as i64)
        .unwrap_or_default()
        .date_naive()
}

pub fn seconds_until(time: DateTime<Utc>) -> i64 {
    ((time.timestamp_millis() - Date::now() as i64) / 1000).max(1)
}

/// With the reader's thousands separator.
pub fn number(count: i64) -> String {
    js_sys::Number::from(count as f64)
        .to_locale_string(&language())
        .into()
}

/// Such as “1 file” or “1,200 files”.
pub fn counted(count: usize, thing: &str) -> String {
    format!(
        "{} {thing}{}",
        number(count as i64),
        if count == 1 { "" } else { "s" }
    )
}

fn language() -> String {
    window()
        .navigator()
        .language()
        .unwrap_or_else(|| "en".to_owned())
}

fn date(time: DateTime<Utc>) -> Date {
    Date::new(&(time.timestamp_millis() as f64).into())
}

fn local(time: DateTime<Utc>, options: &str) -> String {
    date(time)
        .to_locale_string(&language(), &JSON::parse(options).unwrap_or_default())
        .into()
}
