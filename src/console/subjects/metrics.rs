//! The keys of `metrics`.

use crate::console::Console;
use crate::console::keymap::{Binding, Place};
use crate::console::prompt::{Choice, Prompt};
use crate::view::metrics::API_SERVER;

#[rustfmt::skip]
pub(super) const BINDINGS: &[Binding] = &[
    Binding::new(Place::METRICS, "add-scrape", &["a"], "Scrape the API server or a URL", ask_where).hint("scrape"),
    Binding::new(Place::WEBHOOKS, "webhook-traffic", &["m"], "Show or hide real calls, from the API server's metrics", toggle_api_server).hint("calls"),
];

fn ask_where(console: &mut Console) {
    let choices = vec![Choice::new("apiserver", "The API server of this context")];
    let prompt = Prompt::new("Scrape the API server, or type a URL", choices, |console, source| {
        console.add_runnable(&format!("scrape:{source}"));
    });
    console.push(prompt.or_typed(|typed| typed.contains(':').then(|| "Read its metrics every few seconds".into())));
}

fn toggle_api_server(console: &mut Console) {
    if console.session.is_active(API_SERVER) {
        console.session.remove(API_SERVER);
    } else {
        let resumed = console.session.resume(API_SERVER);
        console.report(resumed);
    }
}
