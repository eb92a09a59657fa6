//! Tabs, of which the page's address names the open one.

use leptos::prelude::*;

use super::path_parameter;
use crate::browser::{self, href};

#[derive(Clone, Copy)]
pub struct Tab {
    /// The tab's part of the address.
    segment: &'static str,
    label: &'static str,
    content: fn() -> AnyView,
    is_for_admins: bool,
}

impl Tab {
    pub fn new(segment: &'static str, label: &'static str, content: fn() -> AnyView) -> Self {
        Self {
            segment,
            label,
            content,
            is_for_admins: false,
        }
    }

    pub fn for_admins(mut self) -> Self {
        self.is_for_admins = true;
        self
    }
}

/// Shows the tabs that the person may see. The page's own address is `page` in lower case.
pub fn tabs(page: &'static str, mut tabs: Vec<Tab>) -> impl IntoView {
    tabs.retain(|tab| !tab.is_for_admins || browser::is_admin());
    let tabs = StoredValue::new(tabs);
    let segment = path_parameter("tab");
    let open_index = Memo::new(move |_| {
        let is_open = |tab: &Tab| Some(tab.segment) == segment.read().as_deref();
        tabs.read_value().iter().position(is_open).unwrap_or(0)
    });

    let link = move |(index, tab): (usize, Tab)| {
        let path = format!("/{}/{}", page.to_lowercase(), tab.segment);
        let current = move || (open_index.get() == index).then_some("page");
        view! { <a href=href(&path) aria-current=current>{tab.label}</a> }
    };
    let content = move || {
        let tab = tabs.read_value()[open_index.get()];
        untrack(tab.content)
    };
    view! {
        <nav class="tabs" aria-label=page>
            {tabs.get_value().into_iter().enumerate().map(link).collect_view()}
        </nav>
        {content}
    }
}
