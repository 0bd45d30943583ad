//! What may be kept of a Secret.

use serde_json::{Value, json};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

pub(crate) fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// Removes every value but the public `tls.crt`, and the annotation in which kubectl repeats them.
pub(crate) fn strip(secret: &mut Value) {
    let certificate = secret.pointer_mut("/data/tls.crt").map(Value::take);
    if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
        annotations.remove(LAST_APPLIED);
    }
    if let Value::Object(fields) = secret {
        fields.retain(|name, _| matches!(name.as_str(), "apiVersion" | "kind" | "metadata" | "type"));
        fields.extend(certificate.map(|certificate| ("data".to_owned(), json!({ "tls.crt": certificate }))));
    }
}

/// Replaces every value with a mask, and keeps the keys.
pub(crate) fn mask(secret: &mut Value) {
    const MASK: &str = "********";
    if let Some(Value::Object(data)) = secret.get_mut("data") {
        data.values_mut().for_each(|value| *value = MASK.into());
    }
    if let Some(repeated) = secret.pointer_mut("/metadata/annotations").and_then(|all| all.get_mut(LAST_APPLIED)) {
        *repeated = MASK.into();
    }
}
