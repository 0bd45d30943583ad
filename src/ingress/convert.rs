//! The two `v1beta1` forms of an Ingress, as `networking.k8s.io/v1`.

use serde_json::{Map, Value, json};

/// Converts an old Ingress as `kubectl-convert` does, and returns whether it was one. Unknown fields are kept.
pub(crate) fn to_v1(object: &mut Value) -> bool {
    let is_old = matches!(object["apiVersion"].as_str(), Some("extensions/v1beta1" | "networking.k8s.io/v1beta1"));
    if !is_old || object["kind"] != "Ingress" {
        return false;
    }
    object["apiVersion"] = "networking.k8s.io/v1".into();
    let Some(Value::Object(spec)) = object.get_mut("spec") else { return true };
    if let Some(mut backend) = spec.remove("backend").filter(|backend| !backend.is_null()) {
        backend.as_object_mut().into_iter().for_each(convert_backend);
        spec.insert("defaultBackend".into(), backend);
    }
    let rules = spec.get_mut("rules").and_then(Value::as_array_mut).into_iter().flatten();
    let paths = rules.filter_map(|rule| rule.pointer_mut("/http/paths")?.as_array_mut()).flatten();
    for path in paths.filter_map(Value::as_object_mut) {
        if path.get("pathType").is_none_or(Value::is_null) {
            path.insert("pathType".into(), "ImplementationSpecific".into());
        }
        path.get_mut("backend").and_then(Value::as_object_mut).into_iter().for_each(convert_backend);
    }
    true
}

/// A port in quotes is a name, even if it is all digits.
fn convert_backend(backend: &mut Map<String, Value>) {
    let mut take = |field| backend.remove(field).filter(|value| !value.is_null() && *value != "" && *value != 0);
    let (name, port) = (take("serviceName"), take("servicePort"));
    if name.is_some() || port.is_some() {
        let port = match port {
            Some(Value::String(name)) => json!({ "name": name }),
            Some(number) => json!({ "number": number }),
            None => json!({}),
        };
        backend.insert("service".into(), json!({ "name": name.unwrap_or_else(|| "".into()), "port": port }));
    }
}
