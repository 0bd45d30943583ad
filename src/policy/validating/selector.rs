//! Kubernetes' label selector.

use serde_json::Value;

use super::field::Field;

/// Selects everything when it is empty.
#[derive(Clone, Debug, Default)]
pub(super) struct Selector(Vec<Requirement>);

#[derive(Clone, Debug)]
struct Requirement {
    key: String,
    /// `None` asks only that the label exists.
    values: Option<Vec<String>>,
    negated: bool,
}

impl Selector {
    pub(super) fn read(selector: &Field<'_>) -> Self {
        let labels = selector.get("matchLabels").entries().into_iter().map(|(key, value)| Requirement {
            key: key.to_owned(),
            values: Some(vec![value.text().to_owned()]),
            negated: false,
        });
        Self(labels.chain(selector.get("matchExpressions").items().iter().map(Requirement::read)).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn selects(&self, object: &Value) -> bool {
        self.matches(|key| object["metadata"]["labels"][key].as_str())
    }

    pub(super) fn matches<'l>(&self, label: impl Fn(&str) -> Option<&'l str>) -> bool {
        self.0.iter().all(|Requirement { key, values, negated }| {
            let wanted = |found: &str| values.as_ref().is_none_or(|values| values.iter().any(|value| value == found));
            label(key).is_some_and(wanted) != *negated
        })
    }
}

impl Requirement {
    fn read(expression: &Field<'_>) -> Self {
        let (operator, values) = (expression.get("operator"), expression.get("values"));
        operator.required_text();
        let operator = operator.one_of(&["In", "NotIn", "Exists", "DoesNotExist"]);
        let (compares, listed) = (matches!(operator, "In" | "NotIn"), values.texts());
        match (operator, listed.is_empty()) {
            ("In" | "NotIn", true) => values.refuse(format!("is required with {operator}")),
            ("Exists" | "DoesNotExist", false) => values.refuse(format!("must be empty with {operator}")),
            _ => {}
        }
        Self {
            key: expression.get("key").required_text().to_owned(),
            values: compares.then_some(listed),
            negated: matches!(operator, "NotIn" | "DoesNotExist"),
        }
    }
}
