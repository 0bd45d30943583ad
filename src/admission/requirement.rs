//! One condition of a label selector.

use std::fmt;

#[derive(Debug, Clone)]
pub(crate) struct Requirement {
    pub(crate) key: String,
    /// With none, the label need only exist.
    pub(crate) values: Option<Vec<String>>,
    pub(crate) negated: bool,
}

impl Requirement {
    pub(crate) const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

    /// An entry of `matchLabels`.
    pub(crate) fn equals(key: impl Into<String>, value: impl Into<String>) -> Self {
        Self { key: key.into(), values: Some(vec![value.into()]), negated: false }
    }

    /// An entry of `matchExpressions`, unless its operator is unknown.
    pub(crate) fn expression(key: &str, operator: &str, values: Vec<String>) -> Option<Self> {
        Self::OPERATORS.contains(&operator).then(|| Self {
            key: key.to_owned(),
            values: matches!(operator, "In" | "NotIn").then_some(values),
            negated: matches!(operator, "NotIn" | "DoesNotExist"),
        })
    }

    /// Whether it holds where its key has this value, or none.
    pub(crate) fn holds(&self, found: Option<&str>) -> bool {
        let wanted = |found: &str| self.values.as_ref().is_none_or(|values| values.iter().any(|value| value == found));
        found.is_some_and(wanted) != self.negated
    }
}

/// As kubectl's `--selector` takes it.
impl fmt::Display for Requirement {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (key, not) = (&self.key, if self.negated { "!" } else { "" });
        match self.values.as_deref() {
            None => write!(f, "{not}{key}"),
            Some([value]) => write!(f, "{key}{not}={value}"),
            Some(values) => write!(f, "{key} {} ({})", if self.negated { "notin" } else { "in" }, values.join(",")),
        }
    }
}
