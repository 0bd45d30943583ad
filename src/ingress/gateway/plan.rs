//! What the controller would change if it started now.

use std::collections::BTreeMap;

use serde_json::Value;

use super::controller::Inputs;
use super::{HTTP_ROUTE, OPT_IN};
use crate::cluster::{Cluster, Freshness, Key, Object, Scope};
use crate::controller::PRUNE_LABEL;
use crate::findings::Finding;
use crate::ingress::peers::Term;
use crate::runner::BoxError;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Step {
    Create,
    Update,
    Keep,
    Delete,
}

#[derive(Default)]
pub(crate) struct Plan {
    pub(crate) routes: BTreeMap<Key, Step>,
    /// Every Ingress that has opted in, with what its routes lack.
    pub(crate) ingresses: BTreeMap<Key, Vec<Finding>>,
}

pub(crate) async fn plan(cluster: &Cluster, scope: &Scope, gateway: &Key) -> Result<Plan, BoxError> {
    let (inputs, routes) = (Inputs::open(cluster, scope, gateway), cluster.watch(&HTTP_ROUTE, scope));
    for watch in [&routes, &inputs.gateways, &inputs.peers.ingresses, &inputs.services] {
        match watch.settled().await {
            Freshness::Live => {}
            other => return Err(format!("{}: {other}", watch.kind()).into()),
        }
    }
    inputs.peers.classes.settled().await;
    let read = |route: &Object| route.parse::<Value>().unwrap_or_default();
    let mut plan = Plan::default();
    for ingress in inputs.peers.keys(Term::OptedIn).iter().filter_map(|key| inputs.peers.get(key)) {
        let Some(migration) = inputs.migration(&ingress)? else { continue };
        for wanted in &migration.routes {
            let step = match routes.get(&Key::of(wanted)) {
                None => Step::Create,
                Some(live) if read(&live)["spec"] == wanted["spec"] => Step::Keep,
                Some(_) => Step::Update,
            };
            plan.routes.insert(Key::of(wanted), step);
        }
        plan.ingresses.insert(ingress.key(), migration.gaps);
    }
    for route in routes.list() {
        let metadata = &read(&route)["metadata"];
        let is_ours = metadata["annotations"][OPT_IN] == gateway.to_string() && metadata["ownerReferences"].is_array();
        if is_ours && metadata["labels"][PRUNE_LABEL] != "false" {
            plan.routes.entry(route.key().clone()).or_insert(Step::Delete);
        }
    }
    Ok(plan)
}
