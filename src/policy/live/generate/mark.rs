//! The marks on generated objects and on clones' sources. They are the only record that outlasts a run.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cluster::Key;
use crate::policy::json::overlay;
use crate::policy::live::{PolicyName, Subject};

/// On every object with one of the annotations, so that a list finds it.
pub(super) const LABEL: &str = "kubeapps-tui/generate";
const MADE_BY: &str = "kubeapps-tui/generated-by";
/// The exact names of the policies that copy an object, which a label's value could not hold.
const CLONED_BY: &str = "kubeapps-tui/cloned-by";
const VERSION: u32 = 1;

/// A kind, a namespace and a name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Named(String, String, String);

impl Named {
    pub(super) fn new(kind: &str, key: &Key) -> Self {
        Self(kind.into(), key.namespace().into(), key.name().into())
    }

    pub(super) fn subject(&self) -> Subject {
        Subject { key: Key::new(&self.1, &self.2), kind: self.0.as_str().into() }
    }

    pub(super) fn policy(&self) -> PolicyName {
        let Subject { key, kind } = self.subject();
        PolicyName { key, kind }
    }
}

impl From<&Subject> for Named {
    fn from(subject: &Subject) -> Self {
        Self::new(&subject.kind, &subject.key)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    /// Controllers copy labels and annotations to what they make, so a mark counts only on the object that it names.
    pub object: Named,
    pub policy: Named,
    pub rule: String,
    pub trigger: Named,
    pub source: Option<Named>,
    pub synchronize: bool,
    /// Whether it outlives its rule.
    pub orphan: bool,
}

impl Mark {
    pub(super) fn on(subject: &Subject, object: &Value) -> Option<Self> {
        let stored: Value = serde_json::from_str(object["metadata"]["annotations"][MADE_BY].as_str()?).ok()?;
        let mark = Self::deserialize(&stored).ok().filter(|_| stored["version"] == VERSION)?;
        (mark.object == subject.into()).then_some(mark)
    }

    /// A clone loses what belongs to its source alone.
    pub(super) fn stamp(&self, object: &mut Value) {
        for (parent, field) in [("", "status"), ("/metadata", "generation"), ("/metadata/annotations", CLONED_BY)] {
            object.pointer_mut(parent).and_then(Value::as_object_mut).map(|fields| fields.remove(field));
        }
        let mut stored = json!(self);
        stored["version"] = VERSION.into();
        let marks = json!({"labels": {LABEL: "true"}, "annotations": {MADE_BY: stored.to_string()}});
        overlay(object, &json!({ "metadata": marks }));
    }

    pub(super) fn has_same_maker(&self, other: &Self) -> bool {
        (&self.policy, &self.trigger) == (&other.policy, &other.trigger)
    }

    /// `policy/rule`
    pub(super) fn by(&self) -> String {
        format!("{}/{}", self.policy.policy().key, self.rule)
    }
}

pub(super) fn cloners(source: &Value) -> BTreeSet<String> {
    let names = source["metadata"]["annotations"][CLONED_BY].as_str().unwrap_or_default();
    names.split_terminator(',').map(str::to_owned).collect()
}

/// The merge patch that makes these the policies named on a source.
pub(super) fn naming(cloners: &BTreeSet<String>, source: &Value) -> Value {
    let names = Some(Vec::from_iter(cloners.iter().map(String::as_str)).join(",")).filter(|names| !names.is_empty());
    let is_marked = names.is_some() || source["metadata"]["annotations"][MADE_BY].is_string();
    json!({"metadata": {"labels": {LABEL: is_marked.then_some("true")}, "annotations": {CLONED_BY: names}}})
}
