//! An Ingress's findings, its tree from host to endpoints, and its certificates.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::{host_name, world};
use crate::admission::backend::{Backend as Behind, SERVICE};
use crate::cluster::{Object, Scope, kinds};
use crate::findings::Health;
use crate::ingress::{Backend, Class, Ingress, Served, Standing, Validity, World, check};
use crate::view::{Facet, Followed, Line, Link, Page, Sources, Tone};

pub(super) struct Tree {
    world: Arc<World>,
    /// They wake the console when anything on the page may have changed.
    followed: [Followed; 5],
}

impl Tree {
    pub(super) fn new(sources: &Sources) -> Self {
        let world = world(sources);
        Self { followed: world.watches().map(|watch| sources.following(watch.clone())), world }
    }

    fn write_rules(&self, ingress: &Ingress, class: &Class, page: &mut Page) {
        page.heading("Rules");
        let width = ingress.claims().map(|claim| claim.path.chars().count()).max().unwrap_or_default().min(32);
        for host in ingress.hosts() {
            let mut line = Line::new(Tone::Strong, format_args!("  {}", host_name(host)));
            if let Some((cause, annotation)) = self.world.peers.regex_cause(ingress, class, host) {
                line = line.and(Tone::Muted, format_args!("  paths are expressions, by {annotation} on {cause}"));
            }
            page.push(line);
            let mut claims = ingress.claims().filter(|claim| claim.host == host).peekable();
            while let Some(claim) = claims.next() {
                let line = Line::new(Tone::Muted, if claims.peek().is_some() { "  ├─ " } else { "  └─ " }).hanging();
                let line = line.and(Tone::Plain, format_args!("{:<width$}", claim.path));
                let line = line.and(Tone::Muted, format_args!("  {:<6}", format!("{:?}", claim.path_type)));
                page.push(with_backend(line, ingress, claim.backend, &self.world));
            }
        }
        if let Some(backend) = &ingress.spec.default_backend {
            page.push(with_backend(Line::new(Tone::Strong, "  default backend"), ingress, backend, &self.world));
        }
    }

    fn write_certificates(&self, ingress: &Ingress, class: &Class, now: Timestamp, page: &mut Page) {
        for tls in &ingress.spec.tls {
            let served = Served::by(tls, ingress, class, &self.world);
            let (health, state) = match &served {
                Served::ControllersOwn => (Health::Unrated, "the controller's own certificate".into()),
                Served::Unused(reason) => (Health::Unrated, format!("not used: {reason}")),
                Served::NotChecked => (Health::Unknown, "not checked".into()),
                Served::Missing => (Health::Failing, "no such Secret".into()),
                Served::Unreadable(cause) => (Health::Failing, cause.clone()),
                Served::Leaf(leaf) => {
                    let (end, days) = (leaf.certificate.not_after, leaf.certificate.days_left(now));
                    let left = format!("{days} day{} left, until {end}", if days == 1 { "" } else { "s" });
                    match leaf.validity(now) {
                        Validity::NotYet => {
                            (Health::Failing, format!("not valid until {}", leaf.certificate.not_before))
                        }
                        Validity::Expired => (Health::Failing, format!("expired at {end}")),
                        Validity::Expiring => (Health::Warning, left),
                        Validity::Valid => (Health::Ok, left),
                    }
                }
            };
            let name = if tls.secret_name.is_empty() { "no Secret" } else { &tls.secret_name };
            let mut line = Line::marked(health).and(Tone::Strong, name).and(Tone::Plain, format_args!("  {state}"));
            if matches!(served, Served::Leaf(_) | Served::Unreadable(_)) {
                line = line.leading_to(Link::Details(kinds::SECRET, ingress.beside(name)));
            }
            page.push(line);
            page.field("  Hosts", tls.hosts.join(", "));
            if let Served::Leaf(leaf) = &served {
                page.field("  Names", leaf.names());
                let uncovered = leaf.uncovered(tls, ingress).join(", ");
                if !uncovered.is_empty() {
                    page.push(Page::labelled("  Not covered").and(Tone::FAILING, uncovered));
                }
            }
        }
    }
}

/// Ends a line with a backend and what stands behind it.
pub(super) fn with_backend(line: Line, ingress: &Ingress, backend: &Backend, world: &World) -> Line {
    let line = line.and(Tone::Muted, " → ").and(Tone::Plain, backend);
    let Some(service) = backend.service.as_ref().filter(|_| backend.action().is_none()) else { return line };
    let (health, state) = match world.resolve(ingress, service) {
        Behind::NotChecked => (Health::Unknown, "not checked".into()),
        Behind::EndpointsNotChecked => (Health::Unknown, "endpoints not checked".into()),
        Behind::NoService => (Health::Failing, "no such Service".into()),
        Behind::NoPort { .. } => (Health::Failing, "no such port".into()),
        Behind::External { host } => (Health::Ok, format!("external name {host}")),
        Behind::Endpoints { ready, total } => {
            (if ready == 0 { Health::Failing } else { Health::Ok }, format!("{ready} of {total} ready"))
        }
    };
    let (mut line, key) =
        (line.and(Tone::Health(health), format_args!("  {} {state}", health.symbol())), ingress.beside(&service.name));
    line.link = world.services.get(&key).map(|_| Link::Details(SERVICE, key));
    line
}

fn describe(ingress: &Ingress, class: &Class) -> String {
    let name = &class.name;
    match &class.standing {
        Standing::Controller(controller) if ingress.class().is_none() => format!("{name}, the default  ({controller})"),
        Standing::Controller(controller) => format!("{name}  ({controller})"),
        Standing::Missing => format!("{name}  (no such IngressClass)"),
        Standing::Annotated => format!("{name}  (by annotation)"),
        Standing::Unset => "none".into(),
        Standing::NotChecked => format!("{}  (not checked)", ingress.class().unwrap_or("none")),
    }
}

impl Facet for Tree {
    fn write(&mut self, object: &Arc<Object>, value: &Value, page: &mut Page) {
        self.followed.iter_mut().for_each(|followed| _ = followed.changed());
        let Ok(ingress) = Ingress::deserialize(value) else { return };
        let (class, now, scope) = (self.world.peers.class_of(&ingress), Timestamp::now(), &self.world.peers.scope);
        page.heading("Summary");
        page.field("Class", describe(&ingress, &class));
        page.field("Address", ingress.addresses().join(", "));
        page.heading("Findings");
        if self.followed.iter().any(|followed| followed.watch.is_loading()) {
            return page.note(Tone::Muted, "loading…");
        }
        match check(&ingress, &self.world, now).findings.as_slice() {
            [] => page.push(Line::marked(Health::Ok).and(Tone::Plain, "none")),
            findings => page.findings(object, findings),
        }
        if *scope != Scope::All {
            page.note(Tone::Muted, format_args!("Conflicts with Ingresses outside {scope} are not checked."));
        }
        self.write_rules(&ingress, &class, page);
        if !ingress.spec.tls.is_empty() {
            page.heading("TLS");
            self.write_certificates(&ingress, &class, now, page);
        }
    }
}
