//! The keys for apps: their routes and their manifests.

use crate::catalog::operator::Location;
use crate::cluster::Key;
use crate::console::Console;
use crate::console::edit::run_editor;
use crate::console::keymap::{Binding, Place};
use crate::console::prompt::{Choice, Prompt};
use crate::console::table::TableScreen;
use crate::operator::{APP_MANIFEST, Method, RouteRequest};
use crate::view::routes::{self, Called};
use crate::view::{Tone, Yaml};

#[rustfmt::skip]
pub(super) const BINDINGS: &[Binding] = &[
    Binding::new(Place::OBJECT, "routes", &["X"], "Its app's custom routes, to call one", ask_which_route),
    Binding::new(Place::RUNNERS, "app-manifest", &["m"], "Open an operator's manifest; a change reloads the app", open_manifest).hint("manifest").when(|c| location(c).is_some()),
];

fn ask_which_route(console: &mut Console) {
    let Some(object) = console.object() else { return };
    let kind = object.resource().kind();
    let routes = routes::readable(console.sources(), kind);
    if routes.is_empty() {
        return console.notify(Tone::Plain, format_args!("no app in this console has routes for {kind}"));
    }
    let choices = routes.iter().map(|(path, resource)| Choice::new(path, format!("GET, in {}", resource.version())));
    let choices = choices.collect();
    let request = move |typed: &str| {
        let (path, query) = typed.split_once('?').unwrap_or((typed, ""));
        let (_, resource) = routes.iter().find(|(known, _)| known == path)?;
        let mut request = RouteRequest::new(resource.clone(), object.key().clone(), Method::GET, path);
        request.query = url::form_urlencoded::parse(query.as_bytes()).into_owned().collect();
        Some(request)
    };
    let literal = request.clone();
    let prompt = Prompt::new("Call a route (PATH or PATH?KEY=VALUE)", choices, move |console, typed| {
        if let Some(request) = request(&typed) {
            console.show(Called::new(console.sources(), request));
        }
    });
    console.push(
        prompt.or_typed(move |typed| {
            literal(typed).filter(|_| typed.contains('?')).map(|_| "GET, with this query".into())
        }),
    );
}

fn location(console: &Console) -> Option<Location> {
    let name = console.top::<TableScreen>()?.row()?.id.key.name();
    Location::of_runnable(name).filter(|location| *location != Location::Applications)
}

fn open_manifest(console: &mut Console) {
    let Some(location) = location(console) else { return };
    if let Some(name) = location.in_cluster() {
        console.show(Yaml::new(console.sources(), &APP_MANIFEST, &Key::new("", name), None));
    } else if let Location::File(path) = location {
        // An editor would take a name that begins with a dash for an option.
        let path = std::path::Path::new(".").join(path);
        console.lend_terminal(async move { run_editor(&path).await }, |console, outcome| _ = console.report(outcome));
    }
}
