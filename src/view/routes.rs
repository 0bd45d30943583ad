//! The custom routes of the apps that run in this process, and the page with one's answer.

use std::sync::OnceLock;

use serde_json::Value;

use super::{Fetch, Line, Page, Sheet, Sources, Tone};
use crate::cluster::{Kind, ResourceType};
use crate::manifest;
use crate::operator::{Method, RouteRequest, RouteResponse, Server};

/// The one server of a context's apps, from the time that the first is added.
#[derive(Default)]
pub(crate) struct Apps(pub(crate) OnceLock<Server>);

/// The paths that answer a GET below the objects of a kind, each in the last version that has it.
pub(crate) fn readable(sources: &Sources, kind: &Kind) -> Vec<(String, ResourceType)> {
    let routes = sources.shared::<Apps>().0.get().map(|server| server.routes(kind)).unwrap_or_default();
    let readable = routes.into_iter().filter(|(_, route)| route.method == Method::GET);
    Vec::from_iter(std::collections::BTreeMap::from_iter(readable.map(|(resource, route)| (route.path, resource))))
}

/// One call and its answer.
pub(crate) struct Called {
    title: String,
    response: Fetch<RouteResponse>,
    shown: bool,
}

impl Called {
    pub(crate) fn new(sources: &Sources, request: RouteRequest) -> Self {
        let RouteRequest { resource, key, method, path, .. } = &request;
        let title = format!("{method} {path} of {} {key} ({})", resource.kind().name(), resource.version());
        let server = sources.shared::<Apps>().0.get().cloned().unwrap_or_default();
        Self { title, response: sources.fetch(async move { server.call(request).await }), shown: false }
    }
}

impl Sheet for Called {
    fn refresh(&mut self) -> Option<Page> {
        let mut page = Page::titled(&self.title);
        let Some(RouteResponse { status, body, .. }) = self.response.outcome() else {
            page.note(Tone::Muted, "calling…");
            return Some(page);
        };
        if std::mem::replace(&mut self.shown, true) {
            return None;
        }
        page.push(Line::new(if status.is_success() { Tone::OK } else { Tone::FAILING }, status));
        page.push(Line::default());
        let text = match serde_json::from_slice::<Value>(body) {
            Ok(Value::String(text)) => text,
            Ok(failure) if failure["kind"] == "Status" => failure["message"].as_str().unwrap_or_default().to_owned(),
            Ok(value) => manifest::to_yaml(&value),
            Err(_) => String::from_utf8_lossy(body).into_owned(),
        };
        page.lines.extend(text.lines().map(|line| Line::new(Tone::Plain, line)));
        Some(page)
    }
}
