//! The fields of a `networking.k8s.io/v1` Ingress that the rules read.

use std::collections::BTreeMap;
use std::fmt;

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize};

use crate::cluster::Key;

pub(super) const CLASS_ANNOTATION: &str = "kubernetes.io/ingress.class";

/// Reads an object of the cluster or a draft, in which any field may be absent or null.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Ingress {
    #[serde(deserialize_with = "or_default")]
    pub(super) metadata: Metadata,
    #[serde(deserialize_with = "or_default")]
    pub(crate) spec: Spec,
    #[serde(deserialize_with = "or_default")]
    pub(super) status: Status,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Metadata {
    pub(super) namespace: String,
    pub(super) name: String,
    pub(super) creation_timestamp: Option<Timestamp>,
    #[serde(deserialize_with = "or_default")]
    pub(super) annotations: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Spec {
    pub(super) ingress_class_name: Option<String>,
    pub(crate) default_backend: Option<Backend>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) tls: Vec<Tls>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) rules: Vec<Rule>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tls {
    #[serde(deserialize_with = "or_default")]
    pub(crate) hosts: Vec<String>,
    #[serde(deserialize_with = "or_default")]
    pub(crate) secret_name: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Rule {
    /// Empty for every host.
    #[serde(deserialize_with = "or_default")]
    pub(crate) host: String,
    #[serde(deserialize_with = "or_default")]
    pub(crate) http: Http,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Http {
    #[serde(deserialize_with = "or_default")]
    pub(crate) paths: Vec<Path>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Path {
    #[serde(deserialize_with = "or_default")]
    pub(crate) path: String,
    #[serde(deserialize_with = "or_default")]
    pub(crate) path_type: PathType,
    #[serde(deserialize_with = "or_default")]
    pub(crate) backend: Backend,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize, Serialize)]
pub(crate) enum PathType {
    Exact,
    Prefix,
    #[default]
    ImplementationSpecific,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub(crate) struct Backend {
    pub(crate) service: Option<ServiceBackend>,
    pub(crate) resource: Option<ResourceBackend>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct ServiceBackend {
    pub(crate) name: String,
    #[serde(deserialize_with = "or_default")]
    pub(crate) port: Port,
}

/// One of the two is set.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub(crate) struct Port {
    pub(crate) name: Option<String>,
    pub(crate) number: Option<i32>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct ResourceBackend {
    kind: String,
    name: String,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Status {
    pub(super) load_balancer: LoadBalancer,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct LoadBalancer {
    #[serde(deserialize_with = "or_default", skip_serializing_if = "Vec::is_empty")]
    pub(super) ingress: Vec<Address>,
}

#[derive(Debug, Clone, PartialEq, Deserialize, Serialize)]
pub(super) struct Address {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) ip: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) hostname: Option<String>,
}

pub(super) fn or_default<'de, D: Deserializer<'de>, T: Default + Deserialize<'de>>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

impl Ingress {
    pub(crate) fn key(&self) -> Key {
        Key::new(&self.metadata.namespace, &self.metadata.name)
    }

    pub(crate) fn annotation(&self, name: &str) -> Option<&str> {
        self.metadata.annotations.get(name).map(String::as_str)
    }

    /// The class as written, in the field or in the annotation that came before it.
    pub(crate) fn class(&self) -> Option<&str> {
        self.spec.ingress_class_name.as_deref().or(self.annotation(CLASS_ANNOTATION)).filter(|name| !name.is_empty())
    }

    /// The hosts of its rules, each once. The empty one stands for every host.
    pub(crate) fn hosts(&self) -> Vec<&str> {
        let mut hosts = Vec::new();
        for rule in &self.spec.rules {
            if !hosts.contains(&rule.host.as_str()) {
                hosts.push(&rule.host);
            }
        }
        hosts
    }

    pub(crate) fn addresses(&self) -> Vec<&str> {
        self.status
            .load_balancer
            .ingress
            .iter()
            .filter_map(|one| one.ip.as_deref().or(one.hostname.as_deref()))
            .collect()
    }
}

impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.number {
            Some(number) => number.fmt(f),
            None => f.write_str(self.name.as_deref().unwrap_or_default()),
        }
    }
}

/// `web:80`, or `StorageBucket icons`.
impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.service, &self.resource) {
            (Some(ServiceBackend { name, port }), _) => write!(f, "{name}:{port}"),
            (_, Some(ResourceBackend { kind, name })) => write!(f, "{kind} {name}"),
            _ => f.write_str("no backend"),
        }
    }
}
