//! Pages on what `ingress-gateway` would do: to one Ingress, and on starting.

use std::sync::Arc;

use super::world;
use crate::cluster::{Key, Object};
use crate::findings::Health;
use crate::ingress::World;
use crate::ingress::gateway::{self, Migration, NAME, OPT_IN, Plan, Step};
use crate::manifest::to_yaml;
use crate::view::{Line, Page, Sheet, Sources, Tone};

/// The routes of one Ingress, whether or not it has opted in.
pub(crate) struct Preview {
    key: Key,
    world: Arc<World>,
}

impl Preview {
    pub(crate) fn new(sources: &Sources, key: &Key) -> Self {
        Self { key: key.clone(), world: world(sources) }
    }
}

impl Sheet for Preview {
    fn refresh(&mut self) -> Option<Page> {
        let mut page = Page::titled(format_args!("HTTPRoutes for Ingress {}", self.key));
        let Some((object, ingress)) = self.object().zip(self.world.peers.get(&self.key)) else {
            return Some(Page { caveat: Some("gone: the Ingress is no longer in view".into()), ..page });
        };
        page.heading("Gateway");
        match gateway::target(&ingress) {
            Some(key) => page.note(Tone::Plain, format_args!("{key}. The runnable {NAME}:{key} keeps these routes.")),
            None => {
                page.note(Tone::Plain, format_args!("None. To opt in, annotate it with {OPT_IN}: NAMESPACE/GATEWAY"))
            }
        }
        let Migration { routes, gaps } = gateway::migration(&ingress, &self.world);
        page.heading("In the way");
        match gaps.as_slice() {
            [] => page.push(Line::marked(Health::Ok).and(Tone::Plain, "nothing")),
            gaps => page.findings(&object, gaps),
        }
        for route in &routes {
            page.heading(format_args!("HTTPRoute {}", Key::of(route).name()));
            to_yaml(&route["spec"]).lines().for_each(|line| page.note(Tone::Plain, line));
        }
        Some(page)
    }

    fn object(&self) -> Option<Arc<Object>> {
        self.world.peers.ingresses.get(&self.key)
    }
}

pub(crate) fn plan_page(Plan { routes, ingresses }: &Plan, gateway: &Key) -> Page {
    let mut page = Page::default();
    page.heading("HTTPRoutes");
    if routes.is_empty() {
        page.note(Tone::Muted, "none");
    }
    for (key, step) in routes {
        let (tone, verb) = match step {
            Step::Create => (Tone::Added, "create"),
            Step::Update => (Tone::WARNING, "update"),
            Step::Keep => (Tone::Muted, "keep  "),
            Step::Delete => (Tone::Removed, "delete"),
        };
        page.note(tone, format_args!("{verb} {key}"));
    }
    page.heading("Ingresses");
    match ingresses.is_empty() {
        true => page.note(Tone::Muted, format_args!("None has the annotation {OPT_IN}: {gateway}")),
        false => {
            page.note(Tone::Muted, "One with routes gets the Gateway's addresses, unless another controller sets them.")
        }
    }
    for (key, gaps) in ingresses {
        let health = gaps.iter().map(|gap| gap.severity.health()).max().unwrap_or(Health::Ok);
        page.push(Line::marked(health).and(Tone::Strong, key));
        gaps.iter().for_each(|gap| page.note(Tone::Plain, format_args!("  {}", gap.message)));
    }
    page
}
