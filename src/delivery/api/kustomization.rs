//! A policy that applies a folder of manifests.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Dependency, Other, Schedule, Span};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Kustomization {
    pub(crate) path: String,
    pub(crate) prune: bool,
    pub(crate) force: bool,
    pub(crate) target_namespace: Option<String>,
    pub(crate) common_metadata: Metadata,
    /// These two are kustomize's own types, and reach it as they are.
    pub(crate) patches: Vec<Other>,
    pub(crate) images: Vec<Other>,
    pub(crate) components: Vec<String>,
    pub(crate) depends_on: Vec<Dependency>,
    pub(crate) retry_interval: Option<Span>,
    #[serde(flatten)]
    pub(crate) schedule: Schedule,
    #[serde(flatten)]
    pub(crate) other: Other,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Metadata {
    pub(crate) labels: BTreeMap<String, String>,
    pub(crate) annotations: BTreeMap<String, String>,
    #[serde(flatten)]
    pub(crate) other: Other,
}
