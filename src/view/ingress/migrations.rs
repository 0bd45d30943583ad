//! The table of what stands between each Ingress and Gateway API.

use std::collections::HashMap;
use std::sync::Arc;

use super::{Preview, world};
use crate::cluster::{Freshness, Key, Object};
use crate::findings::{Finding, Health};
use crate::ingress::gateway::{self, Migration};
use crate::ingress::{Ingress, World};
use crate::view::{Change, Column, Followed, Input, Link, Model, Role, Row, RowId, Sources};

pub(crate) fn migrations() -> Link {
    Link::Table("Migration to Gateway API".into(), Arc::new(|sources| Box::new(Migrations::new(sources))))
}

struct Migrations {
    sources: Sources,
    world: Arc<World>,
    ingresses: Followed,
    services: Followed,
    /// Classes and Gateways by the names of their watches, each as last judged. Any row may depend on them.
    general: HashMap<String, (Followed, Freshness)>,
    seen: HashMap<Key, Arc<Object>>,
}

impl Migrations {
    fn new(sources: &Sources) -> Self {
        let world = world(sources);
        Self {
            ingresses: sources.following(world.peers.ingresses.clone()),
            services: sources.following(world.services.clone()),
            sources: sources.clone(),
            world,
            general: HashMap::new(),
            seen: HashMap::new(),
        }
    }

    fn row(&self, object: Arc<Object>) -> Row {
        let (key, ingress) = (object.key().clone(), object.parse::<Ingress>().unwrap_or_default());
        let Migration { routes, gaps } = gateway::migration(&ingress, &self.world);
        let target = gateway::target(&ingress).map_or("<none>".into(), |gateway| gateway.to_string());
        let obstacle = match (Finding::worst(&gaps), gaps.len()) {
            (None, _) => String::new(),
            (Some(only), 1) => only.message.clone(),
            (Some(worst), all) => format!("{} (+{})", worst.message, all - 1),
        };
        let row =
            Row::of(object, Health::Ok, [key.namespace(), key.name(), &target, &routes.len().to_string(), &obstacle]);
        let open = Link::Sheet(Arc::new(move |sources| Box::new(Preview::new(sources, &key))));
        row.with_findings(gaps.into()).leading_to(open)
    }

    fn follow_general(&mut self) {
        for watch in self.world.gateway_watches().into_iter().chain([self.world.peers.classes.clone()]) {
            let follow = || (self.sources.following(watch.clone()), Freshness::Loading);
            let (followed, freshness) = self.general.entry(watch.name().to_owned()).or_insert_with(follow);
            let before = std::mem::replace(freshness, watch.freshness());
            if followed.changed() || before != *freshness {
                self.ingresses.replay();
            }
        }
    }
}

impl Model for Migrations {
    fn columns(&self) -> Vec<Column> {
        vec![
            Column::NAMESPACE,
            Column::NAME,
            Column::new("GATEWAY", Role::Extra),
            Column::new("ROUTES", Role::Number),
            Column::new("IN THE WAY", Role::Message),
        ]
    }

    fn update(&mut self, changes: &mut Vec<Change>) {
        for (service, _) in self.services.changes() {
            self.ingresses.feed.mark(&self.world.peers.users_of_service(&service));
        }
        if self.services.watch.is_loading() {
            return;
        }
        for (key, object) in self.ingresses.changes() {
            let old = match &object {
                Some(object) => self.seen.insert(key.clone(), Arc::clone(object)),
                None => self.seen.remove(&key),
            };
            if old != object {
                let states = old.iter().chain(&object).filter_map(|state| state.parse::<Ingress>().ok());
                let mut neighbours = Vec::from_iter(states.flat_map(|state| self.world.peers.neighbours(&state)));
                neighbours.retain(|other| *other != key);
                self.ingresses.feed.mark(&neighbours);
            }
            changes.push(object.map_or(Change::Remove(RowId::of(key)), |object| Change::Put(self.row(object))));
        }
        self.follow_general();
    }

    fn inputs(&self) -> Vec<Input> {
        vec![self.ingresses.input()]
    }

    fn when_empty(&self) -> &'static str {
        "There are no Ingresses."
    }
}
