//! Keeps Secrets' values out of results, and results honest where the values are missing.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::policy::{Outcome, Verdict};

pub(super) const NOT_ALLOWED: &str = "it needs the values of a Secret, which are read only with --policy-secrets";

/// The fields that the store lacks, or the object taken as a whole or by a computed key.
static MENTION: LazyLock<Result<Regex, regex::Error>> = LazyLock::new(|| {
    Regex::new(
        r#"\b(data|stringData|last-applied-configuration)\b|\b(object|oldObject)\b([^.]|\.[^a-z?])|\brequest\b[^.]|\(@|@\)"#,
    )
});

/// The rules of a policy that may look at a Secret's values. It errs towards naming too many.
///
/// A policy without named rules is one rule with the empty name.
pub(super) fn readers(spec: &Value) -> Vec<String> {
    let mentions = |rule: &&Value| {
        let mut rule = Value::clone(rule);
        if let Some(fields) = rule.as_object_mut() {
            fields.retain(|name, _| !matches!(name.as_str(), "name" | "match" | "exclude" | "matchConstraints"));
        }
        MENTION.as_ref().map_or(true, |mention| mention.is_match(&rule_text(&rule)))
    };
    let rules = spec["rules"].as_array().map_or(std::slice::from_ref(spec), Vec::as_slice);
    rules.iter().filter(mentions).map(|rule| rule["name"].as_str().unwrap_or_default().to_owned()).collect()
}

/// What a rule writes or says reads nothing but its variables.
fn rule_text(rule: &Value) -> String {
    match rule {
        Value::Object(fields) => {
            let text = fields.iter().map(|(name, value)| match name.as_str() {
                "generate" | "message" => variables(&value.to_string()),
                _ => format!("{name}: {}", rule_text(value)),
            });
            Vec::from_iter(text).join("\n")
        }
        other => other.to_string(),
    }
}

fn variables(text: &str) -> String {
    text.split("{{").skip(1).filter_map(|rest| rest.split_inclusive("}}").next()).collect()
}

/// Any text of an outcome may quote what its rule read. Only the verdict and the paths stay.
pub(super) fn withhold(outcome: &mut Outcome<'_>) {
    if outcome.verdict != Verdict::Pass || !outcome.message.is_empty() {
        outcome.message = "the message is withheld, because the policy read a Secret".into();
    }
    outcome.properties.clear();
    for explanation in &mut outcome.explanations {
        (explanation.expected, explanation.found) = (String::new(), None);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn rules_that_may_see_values_are_told_from_those_that_read_metadata() {
        let deny = |key: &str| json!({"deny": {"conditions": {"any": [{"key": key}]}}});
        let spec = json!({"rules": [
            {"name": "data-owner", "validate": {"message": "the object has data", "pattern": {"metadata": {}}}},
            {"name": "type", "validate": deny("{{ request.object.type }}")},
            {"name": "makes", "generate": {"data": {"data": {"of": "{{ request.object.metadata.name }}"}}}},
            {"name": "pattern", "validate": {"pattern": {"=(data)": {"X(password)": null}}}},
            {"name": "whole", "validate": deny("{{ to_string(request.object) }}")},
            {"name": "copies", "generate": {"data": {"x": "{{ request.object.data.key }}"}}},
        ]});
        assert_eq!(readers(&spec), ["pattern", "whole", "copies"]);
        assert_eq!(readers(&json!({"validations": [{"expression": "!has(object.data)"}]})), [""]);
        assert!(readers(&json!({"validations": [{"expression": "has(object.metadata.labels)"}]})).is_empty());
    }
}
