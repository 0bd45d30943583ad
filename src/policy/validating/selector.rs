//! Kubernetes' label selector.

use serde_json::Value;

use super::field::Field;
use crate::admission::Requirement;

/// Selects everything when it is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Selector(Vec<Requirement>);

impl Selector {
    pub(super) fn read(selector: &Field<'_>) -> Self {
        let labels = selector.get("matchLabels").entries().into_iter();
        let labels = labels.map(|(key, value)| Requirement::equals(key, value.text()));
        Self(labels.chain(selector.get("matchExpressions").items().iter().filter_map(expression)).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn selects(&self, object: &Value) -> bool {
        self.matches(|key| object["metadata"]["labels"][key].as_str())
    }

    pub(super) fn matches<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.0.iter().all(|requirement| requirement.holds(label(&requirement.key)))
    }
}

fn expression(expression: &Field<'_>) -> Option<Requirement> {
    let (operator, values) = (expression.get("operator"), expression.get("values"));
    operator.required_text();
    let (operator, listed) = (operator.one_of(&Requirement::OPERATORS), values.texts());
    match (operator, listed.is_empty()) {
        ("In" | "NotIn", true) => values.refuse(format!("is required with {operator}")),
        ("Exists" | "DoesNotExist", false) => values.refuse(format!("must be empty with {operator}")),
        _ => {}
    }
    Requirement::expression(expression.get("key").required_text(), operator, listed)
}
