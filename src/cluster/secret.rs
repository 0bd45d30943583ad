//! What may be kept of a Secret.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

const MASK: &str = "********";
/// The annotations in which kubectl, kapp, Rancher and OpenShift repeat a Secret's values.
const COPIES: [&str; 4] = [
    "kubectl.kubernetes.io/last-applied-configuration",
    "kapp.k14s.io/original",
    "objectset.rio.cattle.io/applied",
    "openshift.io/token-secret.value",
];
/// A shorter value, such as a namespace's name, may stand in an annotation by chance.
const SHORTEST_TELLING: usize = 8;

pub(crate) fn is_secret(object: &Value) -> bool {
    object["kind"] == "Secret" && object["apiVersion"] == "v1"
}

/// Masks the annotations that are known to repeat values, and any other that holds one, plain or encoded.
fn mask_annotations(secret: &mut Value) {
    let Some(Value::Object(mut annotations)) = secret.pointer_mut("/metadata/annotations").map(Value::take) else {
        return;
    };
    let data = secret["data"].as_object().into_iter().flatten().filter(|(name, _)| *name != "tls.crt");
    let forms = data
        .filter_map(|(_, value)| value.as_str())
        .flat_map(|encoded| [encoded.into(), STANDARD.decode(encoded).unwrap_or_default()]);
    let forms: Vec<Vec<u8>> = forms.filter(|form: &Vec<u8>| form.len() >= SHORTEST_TELLING).collect();
    for (name, text) in &mut annotations {
        let holds = |form: &Vec<u8>| memchr::memmem::find(text.as_str().unwrap_or_default().as_bytes(), form).is_some();
        if COPIES.contains(&name.as_str()) || forms.iter().any(holds) {
            *text = MASK.into();
        }
    }
    secret["metadata"]["annotations"] = annotations.into();
}

/// Removes every value but the public `tls.crt`, and the annotations that repeat one.
pub(crate) fn strip(secret: &mut Value) {
    mask_annotations(secret);
    if let Some(Value::Object(annotations)) = secret.pointer_mut("/metadata/annotations") {
        annotations.retain(|_, text| text != MASK);
    }
    let certificate = secret.pointer_mut("/data/tls.crt").map(Value::take);
    if let Value::Object(fields) = secret {
        fields.retain(|name, _| matches!(name.as_str(), "apiVersion" | "kind" | "metadata" | "type"));
        fields.extend(certificate.map(|certificate| ("data".to_owned(), json!({ "tls.crt": certificate }))));
    }
}

/// Replaces every value with a mask, and keeps the keys.
pub(crate) fn mask(secret: &mut Value) {
    mask_annotations(secret);
    if let Some(Value::Object(data)) = secret.get_mut("data") {
        data.values_mut().for_each(|value| *value = MASK.into());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_annotation_gives_a_value_away() {
        let annotations = json!({"kapp.k14s.io/original": "pin", "note": "it is long-password", "owner": "shop"});
        let secret = json!({"metadata": {"annotations": annotations}, "data": {"a": STANDARD.encode("long-password")}});
        for hide in [strip, mask] {
            let mut hidden = secret.clone();
            hide(&mut hidden);
            let text = hidden.to_string();
            assert!(!text.contains("pin") && !text.contains("long-password") && text.contains("shop"), "{text}");
        }
    }
}
