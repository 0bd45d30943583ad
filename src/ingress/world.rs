//! Everything that an Ingress refers to, as the stores have it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;

use super::gateway::GATEWAY;
use super::model::ServiceBackend;
use super::{Ingress, Peers};
use crate::admission::backend::{self, Backend, ENDPOINT_SLICE, SERVICE};
use crate::cluster::{Cluster, Index, Key, Lookup, Scope, Watch, kinds};
use crate::findings::Board;

/// Most of a cluster's Secret bytes are of these types, and no certificate is.
const SECRET_TYPES: &str = "type!=helm.sh/release.v1,type!=kubernetes.io/service-account-token";

/// It keeps its watches running.
pub(crate) struct World {
    cluster: Cluster,
    pub(crate) peers: Peers,
    pub(crate) services: Watch,
    pub(super) slices: Watch,
    slices_by_service: Index,
    pub(super) secrets: Watch,
    /// By namespace, from the first time that an Ingress names a Gateway there.
    gateways: Mutex<BTreeMap<String, Watch>>,
}

/// Where the audit, the views and the editor of one context meet.
#[derive(Default)]
pub(crate) struct Shared {
    pub(crate) board: Board,
    world: Mutex<Weak<World>>,
}

impl Shared {
    /// The world of these namespaces, whose indexes all its users share.
    pub(crate) fn world(&self, cluster: &Cluster, scope: &Scope) -> Arc<World> {
        let mut known = self.world.lock();
        known.upgrade().filter(|world| world.peers.scope == *scope).unwrap_or_else(|| {
            let world = Arc::new(World::open(cluster, scope));
            *known = Arc::downgrade(&world);
            world
        })
    }
}

impl World {
    fn open(cluster: &Cluster, scope: &Scope) -> Self {
        let slices = cluster.watch(&ENDPOINT_SLICE, scope);
        Self {
            cluster: cluster.clone(),
            peers: Peers::open(cluster, scope),
            services: cluster.watch(&SERVICE, scope),
            slices_by_service: slices.index(backend::service_of),
            slices,
            secrets: cluster.watch_fields(&kinds::SECRET, scope, SECRET_TYPES),
            gateways: Mutex::default(),
        }
    }

    /// Its watches, apart from those on Gateways.
    pub(crate) fn watches(&self) -> [&Watch; 5] {
        [&self.peers.ingresses, &self.peers.classes, &self.services, &self.slices, &self.secrets]
    }

    pub(crate) fn gateway_watches(&self) -> Vec<Watch> {
        self.gateways.lock().values().cloned().collect()
    }

    /// The first question about a namespace starts a watch there, and cannot be answered yet.
    pub(crate) fn gateway(&self, key: &Key) -> Lookup {
        let open = || self.cluster.watch(&GATEWAY, &Scope::namespace(key.namespace()));
        self.gateways.lock().entry(key.namespace().to_owned()).or_insert_with(open).lookup(key)
    }

    /// What stands behind one of an Ingress's backends.
    pub(crate) fn resolve(&self, ingress: &Ingress, ServiceBackend { name, port }: &ServiceBackend) -> Backend {
        let key = ingress.beside(name);
        let port = match port.number {
            Some(number) => backend::Port::Number(number),
            None => backend::Port::Name(port.to_string()),
        };
        let complete = self.slices.is_complete_in(key.namespace());
        let slices = complete.then(|| self.slices_by_service.get(&key.to_string()));
        Backend::resolve(&self.services.lookup(&key), &port, slices.as_deref())
    }
}
