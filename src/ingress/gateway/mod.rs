//! The HTTPRoutes that do an Ingress's work, and the controller that keeps them.

mod annotations;
mod controller;
mod filters;
mod httproute;
mod listeners;
mod paths;
mod plan;
mod translate;

use serde_json::Value;

pub(super) use annotations::{group_guard, is_guarded};
pub(crate) use controller::{NAME, controller, rights};
pub(crate) use plan::{Plan, Step, plan};

use self::listeners::Gateway;
use self::translate::Translator;
use super::checks::GATEWAY_UNATTACHED;
use super::rules::not_checked;
use super::{Ingress, World};
use crate::cluster::{Key, Kind, Lookup};
use crate::findings::{Finding, Severity};
use crate::manifest::FieldPath;

/// On an Ingress it names the Gateway to attach to. Its routes carry it too.
pub(crate) const OPT_IN: &str = "kubeapps-tui/gateway";

const GROUP: &str = "gateway.networking.k8s.io";
pub(super) const GATEWAY: Kind = Kind::namespaced(GROUP, "Gateway", "gateways");
const HTTP_ROUTE: Kind = Kind::namespaced(GROUP, "HTTPRoute", "httproutes");

#[derive(Default)]
pub(crate) struct Migration {
    pub(crate) routes: Vec<Value>,
    /// What the routes do not carry over, or why there are none.
    pub(crate) gaps: Vec<Finding>,
}

/// Reads `NAMESPACE/NAME`.
pub(crate) fn parse_key(text: &str) -> Option<Key> {
    let is_name = |name: &str| {
        let is_fit = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
        name.starts_with(char::is_alphanumeric) && name.bytes().all(is_fit)
    };
    let (namespace, name) = text.split_once('/')?;
    (is_name(namespace) && is_name(name)).then(|| Key::new(namespace, name))
}

/// The Gateway that an Ingress has opted in to. A name alone is in the Ingress's namespace.
pub(crate) fn target(ingress: &Ingress) -> Option<Key> {
    let named = ingress.annotation(OPT_IN)?.trim();
    parse_key(named).or_else(|| parse_key(&ingress.beside(named).to_string()))
}

/// What the controller makes of an Ingress, or would if it opted in.
pub(crate) fn migration(ingress: &Ingress, world: &World) -> Migration {
    let translate = |key: &Key, gateway| Translator::new(ingress, &world.peers, &world.services, key, gateway).run();
    let Some(key) = target(ingress) else {
        let mut migration = translate(&Key::new("NAMESPACE", "GATEWAY"), None);
        let misnamed = ingress.annotation(OPT_IN).map(|named| unattached(format!("{named:?} is no Gateway's name")));
        migration.gaps.extend(misnamed);
        return migration;
    };
    let found = world.gateway(&key);
    let mut migration = translate(&key, Gateway::read(&found));
    migration.gaps.extend(absence(&key, &found));
    migration
}

fn absence(key: &Key, found: &Lookup) -> Option<Finding> {
    match found {
        Lookup::Found(_) => None,
        Lookup::Missing => Some(unattached(format!("Gateway {key} does not exist"))),
        Lookup::Unknown => Some(not_checked("Gateways")),
    }
}

fn unattached(message: String) -> Finding {
    GATEWAY_UNATTACHED.finding(Severity::Warning, message).at(annotation_field(OPT_IN))
}

fn annotation_field(name: &str) -> FieldPath {
    FieldPath::root().key("metadata").key("annotations").key(name)
}
