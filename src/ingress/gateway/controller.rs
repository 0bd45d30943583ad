//! The `ingress-gateway` runnable.

use std::collections::HashMap;
use std::sync::Arc;

use k8s_openapi::api::networking::v1 as networking;
use k8s_openapi::api::rbac::v1::PolicyRule;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::listeners::Gateway;
use super::translate::Translator;
use super::{GATEWAY, GROUP, HTTP_ROUTE, Migration, absence, is_guarded, target};
use crate::admission::backend::SERVICE;
use crate::cluster::{Cluster, Key, ResourceType, Scope, Watch, Writer};
use crate::controller::{Call, Client, Controller, EventType, Generator};
use crate::findings::Severity;
use crate::ingress::checks::{GATEWAY_BLOCKED, GATEWAY_UNATTACHED};
use crate::ingress::model::Status;
use crate::ingress::peers::Term;
use crate::ingress::{Ingress, Peers};
use crate::runner::BoxError;

pub(crate) const NAME: &str = "ingress-gateway";

/// The least that it needs, apart from its Lease.
pub(crate) fn rights() -> Vec<PolicyRule> {
    let rule = |group: &str, resource: &str, verbs: &[&str]| PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        verbs: verbs.iter().map(|verb| (*verb).into()).collect(),
        ..PolicyRule::default()
    };
    vec![
        rule("networking.k8s.io", "ingresses", &["get", "list", "watch"]),
        rule("networking.k8s.io", "ingresses/status", &["patch"]),
        rule("networking.k8s.io", "ingressclasses", &["list", "watch"]),
        rule("", "services", &["list", "watch"]),
        rule("", "events", &["get", "create", "patch"]),
        rule(GROUP, "gateways", &["list", "watch"]),
        rule(GROUP, "httproutes", &["get", "list", "watch", "create", "patch", "delete"]),
    ]
}

/// What the routes of one Gateway are made from.
pub(super) struct Inputs {
    key: Key,
    pub(super) peers: Peers,
    pub(super) services: Watch,
    pub(super) gateways: Watch,
    /// The Ingresses that had an access control when last seen.
    guards: Mutex<HashMap<Key, Ingress>>,
}

impl Inputs {
    pub(super) fn open(cluster: &Cluster, scope: &Scope, key: &Key) -> Self {
        Self {
            key: key.clone(),
            peers: Peers::open(cluster, scope),
            services: cluster.watch(&SERVICE, scope),
            gateways: cluster.watch(&GATEWAY, &Scope::namespace(key.namespace())),
            guards: Mutex::default(),
        }
    }

    /// Those that a change of this Ingress concerns, which includes any that its former protection blocked.
    fn neighbours(&self, key: &Key) -> Vec<Key> {
        let now = self.peers.get(key);
        let before = match now.as_ref().filter(|one| is_guarded(one)) {
            Some(guard) => self.guards.lock().insert(key.clone(), guard.clone()),
            None => self.guards.lock().remove(key),
        };
        now.iter().chain(&before).flat_map(|state| self.peers.neighbours(state)).collect()
    }

    /// Nothing for an Ingress that has not opted in to this Gateway. An error if its routes would rest on a guess.
    pub(super) fn migration(&self, ingress: &Ingress) -> Result<Option<Migration>, BoxError> {
        if target(ingress).as_ref() != Some(&self.key) {
            return Ok(None);
        }
        let found = self.gateways.lookup(&self.key);
        let mut migration =
            Translator::new(ingress, &self.peers, &self.services, &self.key, Gateway::read(&found)).run();
        migration.gaps.extend(absence(&self.key, &found));
        // Routes that must go do not wait for what only others need.
        let is_blocked = migration.gaps.iter().any(|gap| *gap.check == GATEWAY_BLOCKED);
        match migration.gaps.iter().find(|gap| gap.severity == Severity::Unknown && !is_blocked) {
            Some(unknown) => Err(unknown.message.clone().into()),
            None => Ok(Some(migration)),
        }
    }

    fn opted_in(&self, mut keys: Vec<Key>) -> Vec<Key> {
        keys.retain(|key| self.peers.get(key).is_some_and(|ingress| target(&ingress).as_ref() == Some(&self.key)));
        keys
    }

    /// The Gateway's addresses while it has routes, unless another controller has written the status.
    async fn status(&self, call: &Call<Value>, has_routes: bool, old: Status) -> Result<Status, BoxError> {
        let addresses = Gateway::read(&self.gateways.lookup(&self.key)).map(|it| it.addresses()).unwrap_or_default();
        let published = &old.load_balancer.ingress;
        let might_be_ours = has_routes || published.iter().any(|address| addresses.contains(address));
        let mut new = Status::default();
        new.load_balancer.ingress = if has_routes { addresses } else { Vec::new() };
        let may_write = new != old && (published.is_empty() || might_be_ours && wrote_status(call).await?);
        Ok(if may_write { new } else { old })
    }
}

/// The list of addresses is atomic, so whoever last changed it owns it. The store does not keep `managedFields`.
async fn wrote_status(call: &Call<Value>) -> Result<bool, BoxError> {
    let live = call.client().get(call.key()).await?.unwrap_or_default();
    let is_ours = |entry: &Value| {
        entry["manager"] == call.client().writer().manager()
            && entry.pointer("/fieldsV1/f:status/f:loadBalancer/f:ingress").is_some()
    };
    Ok(live["metadata"]["managedFields"].as_array().is_some_and(|entries| entries.iter().any(is_ours)))
}

/// Keeps the routes of the Ingresses in `scope` that have opted in to `gateway`.
pub(crate) fn controller(writer: &Writer, scope: &Scope, gateway: &Key) -> Controller<Value> {
    let controller = Controller::new(Client::dynamic(writer, ResourceType::of::<networking::Ingress>()), scope);
    let inputs = Arc::new(Inputs::open(writer.cluster(), scope, gateway));
    let follow = |watch: &Watch, concerned: fn(&Inputs, &Key) -> Vec<Key>| {
        let inputs = Arc::clone(&inputs);
        controller.enqueue_on(watch, move |key, _| inputs.opted_in(concerned(&inputs, key)));
    };
    follow(&inputs.gateways, |it, key| if *key == it.key { it.peers.keys(Term::OptedIn) } else { Vec::new() });
    follow(&inputs.peers.classes, |it, _| it.peers.keys(Term::OptedIn));
    follow(&inputs.services, |it, key| it.peers.users_of_service(key));
    follow(&inputs.peers.ingresses, Inputs::neighbours);

    let generator = Generator::new(format!("{NAME}:{gateway}")).kind(&HTTP_ROUTE);
    controller.on_generate(generator, move |call, object: Value, status: Status| {
        let inputs = Arc::clone(&inputs);
        async move {
            let Migration { routes, gaps } = inputs.migration(&Ingress::deserialize(&object)?)?.unwrap_or_default();
            for gap in gaps.iter().filter(|gap| gap.severity >= Severity::Warning) {
                let reason = match gap.check {
                    check if *check == GATEWAY_BLOCKED => "MigrationBlocked",
                    check if *check == GATEWAY_UNATTACHED => "NotAttached",
                    _ => "NotTranslated",
                };
                call.event(EventType::Warning, reason, &gap.message).await;
            }
            let status = inputs.status(&call, !routes.is_empty(), status).await?;
            Ok((routes, status))
        }
    });
    controller
}
