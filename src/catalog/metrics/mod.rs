//! The entries of `metrics`: serving this process's, and reading another's.

mod scrape;
mod serve;

use std::sync::Arc;

pub(crate) use self::scrape::rights as scrape_rights;
use super::Entry;
use super::entry::{Argument, Make, Starts};

pub(super) const ENTRIES: &[Entry] = &[
    Entry {
        name: "metrics",
        argument: Argument::Required("ADDRESS"),
        about: "Serves /metrics, /healthz and /readyz, on loopback if given only a port",
        starts: Starts::OnRequest,
        make: Make::Reader(|order| Ok(Arc::new(serve::Server::new(order)?))),
    },
    Entry {
        name: "scrape",
        argument: Argument::Required("URL"),
        about: "Reads metrics from a URL, or as scrape:apiserver from the API server",
        starts: Starts::OnRequest,
        make: Make::Reader(|order| Ok(Arc::new(scrape::Scraper::new(order)?))),
    },
];
