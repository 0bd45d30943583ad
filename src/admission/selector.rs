//! Label selectors, over labels that may be known only in part.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;
use serde_json::Value;

use super::Requirement;

/// The API server keeps this label on every Namespace.
pub(super) const NAME_LABEL: &str = "kubernetes.io/metadata.name";

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Labels {
    pub(super) known: BTreeMap<String, String>,
    /// Whether there are no others.
    pub(super) complete: bool,
}

impl Labels {
    pub(super) fn of(object: &Value) -> Self {
        Self { known: Deserialize::deserialize(&object["metadata"]["labels"]).unwrap_or_default(), complete: true }
    }

    pub(crate) fn of_namespace(name: &str, namespace: &Value) -> Self {
        let mut labels = Self::of(namespace);
        labels.known.insert(NAME_LABEL.into(), name.into());
        labels
    }

    pub(super) fn of_unread_namespace(name: &str) -> Self {
        Self { complete: false, ..Self::of_namespace(name, &Value::Null) }
    }
}

/// Selects everything when it is empty.
#[derive(Debug, Clone, Default)]
pub(crate) struct Selector(Vec<Requirement>);

/// How a selector fares, with the requirement that is to blame.
pub(super) enum Selection<'a> {
    Selected,
    Unmet(&'a Requirement),
    Unknown(&'a Requirement),
}

impl Selector {
    pub(super) fn new(selector: Option<LabelSelector>) -> Result<Self, String> {
        let LabelSelector { match_labels, match_expressions } = selector.unwrap_or_default();
        let labels = match_labels.into_iter().flatten();
        let labels = labels.map(|(key, value)| Ok(Requirement::equals(key, value)));
        let expressions = match_expressions.into_iter().flatten().map(|expression| {
            let (key, operator, values) = (expression.key, expression.operator, expression.values.unwrap_or_default());
            let read = Requirement::expression(&key, &operator, values.clone());
            read.filter(|read| read.values.is_none() == values.is_empty())
                .ok_or_else(|| format!("the operator {operator:?} on {key} does not take {values:?}"))
        });
        labels.chain(expressions).collect::<Result<_, _>>().map(Self)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it asks about a namespace's name alone, so that the Namespace need not be read.
    pub(super) fn is_by_name(&self) -> bool {
        self.0.iter().all(|requirement| requirement.key == NAME_LABEL)
    }

    /// Whether it selects only what carries some label, so that objects have to opt in.
    pub(super) fn is_opt_in(&self) -> bool {
        self.0.iter().any(|requirement| !requirement.negated)
    }

    pub(super) fn select(&self, labels: &Labels) -> Selection<'_> {
        let failing = |outcome| self.0.iter().find(|requirement| requirement.is_met(labels) == outcome);
        let unmet = failing(Some(false)).map(Selection::Unmet);
        unmet.or_else(|| failing(None).map(Selection::Unknown)).unwrap_or(Selection::Selected)
    }
}

impl Requirement {
    fn is_met(&self, labels: &Labels) -> Option<bool> {
        let found = labels.known.get(&self.key);
        (found.is_some() || labels.complete).then(|| self.holds(found.map(String::as_str)))
    }

    /// What these labels have in its place.
    pub(super) fn found_in(&self, labels: &Labels) -> String {
        labels.known.get(&self.key).map_or("no such label".into(), |value| format!("{}={value}", self.key))
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.0.iter().map(ToString::to_string)).join(", "))
    }
}
