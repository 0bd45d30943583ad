//! Webhooks: the chain against the API server's own calls, the audit, and the console's keys.

mod admit;
mod audit;
mod chain;
mod console;
mod initializers;
pub mod recorder;
mod seeded;

use serde_json::{Value, json};

use crate::support::{Home, Output, TestCluster};

/// A webhook configuration. `phase` is `Mutating` or `Validating`.
pub fn configuration(phase: &str, name: &str, webhooks: &[Value]) -> Value {
    let kind = format!("{phase}WebhookConfiguration");
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "webhooks": webhooks})
}

/// A webhook on the writing of one resource, with `changes` merged in.
pub fn webhook(name: &str, client: Value, resource: &str, changes: Value) -> Value {
    let (resource, group) = resource.split_once('.').unwrap_or((resource, ""));
    let rule = json!({"operations": ["CREATE", "UPDATE"], "apiGroups": [group], "apiVersions": ["*"], "resources": [resource]});
    let mut webhook = json!({
        "name": format!("{name}.test.example"), "clientConfig": client, "rules": [rule],
        "admissionReviewVersions": ["v1"], "sideEffects": "None",
    });
    json_patch::merge(&mut webhook, &changes);
    webhook
}

pub fn apply_all(cluster: &TestCluster, objects: &[Value]) {
    cluster.apply(&json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
}

fn admit(cluster: &TestCluster, input: impl ToString, flags: &[&str]) -> Output {
    let launch = Home::new().launch(&[&["admit", "-"], flags].concat());
    launch.kubeconfig(cluster.kubeconfig()).input(input.to_string()).run()
}

fn rows(output: Output) -> Vec<Value> {
    serde_json::from_str(&output.success()).expect("a JSON list")
}

/// The first label of a webhook's name.
fn short(name: &Value) -> String {
    name.as_str().and_then(|name| name.split('.').next()).expect("a name").to_owned()
}
