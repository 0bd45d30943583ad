//! Rows, the matrix, the tree and the keys.

use serde_json::{Value, json};

use crate::console::{open, wait_for_row, wait_selected};
use crate::support::{Home, keys, shared, until};

/// Creates an object and gives it a status, as its controller would.
pub fn create(server: &crate::support::TestCluster, namespace: &str, mut object: Value, status: Value) -> Value {
    object["metadata"]["namespace"] = namespace.into();
    let made = server.try_kubectl(&["create", "-o", "json", "-f", "-"], &object.to_string()).success();
    let mut made: Value = serde_json::from_str(&made).unwrap();
    if !status.is_null() {
        made["status"] = status;
        server.try_kubectl(&["replace", "--subresource=status", "-f", "-"], &made.to_string()).success();
    }
    made
}

fn ready(status: &str, reason: &str, message: &str) -> Value {
    json!([{"type": "Ready", "status": status, "reason": reason, "message": message, "lastTransitionTime": "2026-01-01T00:00:00Z"}])
}

fn kustomization(namespace: &str, name: &str, depends_on: &[&str], status: Value) {
    let depends_on = Vec::from_iter(depends_on.iter().map(|name| json!({"name": name})));
    let spec = json!({"interval": "1m", "prune": true, "sourceRef": {"kind": "GitRepository", "name": "git"}, "dependsOn": depends_on});
    let object = json!({"apiVersion": "kustomize.toolkit.fluxcd.io/v1", "kind": "Kustomization", "metadata": {"name": name}, "spec": spec});
    create(shared(), namespace, object, status);
}

fn rows(namespace: &str) -> Vec<Value> {
    let output = Home::new()
        .launch(&["get", "applications", "-n", namespace, "-o", "json"])
        .kubeconfig(shared().kubeconfig())
        .run();
    serde_json::from_str(&output.success()).unwrap()
}

#[test]
fn a_blocked_dependency_names_its_root_a_cycle_is_named_and_nothing_unobserved_is_green() {
    let namespace = shared().namespace("depends");
    let status = |truth, reason, message| json!({"observedGeneration": 1, "conditions": ready(truth, reason, message)});
    let blocked = || status("False", "DependencyNotReady", "waiting");
    kustomization(&namespace, "fine", &[], status("True", "Succeeded", "applied"));
    kustomization(&namespace, "root", &[], status("False", "BuildFailed", "a file is missing"));
    kustomization(&namespace, "middle", &["fine", "root"], blocked());
    kustomization(&namespace, "leaf", &["middle"], blocked());
    kustomization(&namespace, "hen", &["egg"], blocked());
    kustomization(&namespace, "egg", &["hen"], blocked());
    kustomization(&namespace, "orphan", &["nobody"], blocked());
    kustomization(&namespace, "new", &[], Value::Null);
    kustomization(&namespace, "changed", &[], status("True", "Succeeded", "applied"));
    shared().kubectl(&[
        "patch",
        "kustomization",
        "-n",
        &namespace,
        "changed",
        "--type=merge",
        "-p",
        r#"{"spec":{"path":"./x"}}"#,
    ]);

    let marks = json!({"name": "alone", "annotations": {"kubeapps-tui/engine": "none"}, "finalizers": ["kubeapps-tui/direct-v1"]});
    let spec = json!({
        "source": {"gitRepository": {"url": "http://127.0.0.1:1/shop", "interval": "1m"}},
        "syncPolicies": [{"kustomization": {"interval": "1m", "prune": true}}],
    });
    let done = status("True", "Succeeded", "applied");
    create(
        shared(),
        &namespace,
        json!({"apiVersion": "apps.kurator.dev/v1alpha1", "kind": "Application", "metadata": marks, "spec": spec}),
        json!({"sourceStatus": {"gitRepoStatus": done}, "syncStatus": [{"name": "alone-0-currentcluster-host", "kustomizationStatus": done}]}),
    );
    let edit = r#"{"spec":{"source":{"gitRepository":{"interval":"2m"}}}}"#;
    shared().kubectl(&[
        "patch",
        "applications.apps.kurator.dev",
        "-n",
        &namespace,
        "alone",
        "--type=merge",
        "-p",
        edit,
    ]);

    let rows = rows(&namespace);
    for (name, health, reason) in [
        ("fine", "ok", "applied"),
        ("leaf", "warning", &format!("blocked by {namespace}/root (through middle): a file is missing")),
        ("hen", "failing", "cycle: hen → egg → hen"),
        ("orphan", "warning", "nobody, which does not exist"),
        ("new", "unknown", "no controller"),
        ("changed", "progressing", "not been observed"),
        ("alone", "progressing", "not been observed"),
    ] {
        let row = rows.iter().find(|row| row["name"] == name).unwrap();
        assert!(row["health"] == health && row["reason"].as_str().unwrap().contains(reason), "{row}");
    }
}

#[test]
fn the_tree_goes_down_to_pods_and_warnings_and_ends_at_a_cycle() {
    let namespace = shared().namespace("tree");
    let (labels, containers) = (json!({"app": "web"}), json!([{"name": "web", "image": "web.test/web"}]));
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}});
    let owned = |owner: &Value, name| {
        let reference = json!({"apiVersion": "apps/v1", "kind": owner["kind"], "name": owner["metadata"]["name"], "uid": owner["metadata"]["uid"]});
        json!({"name": name, "ownerReferences": [reference]})
    };
    let make = |version, kind, metadata: Value, spec: &Value| {
        create(
            shared(),
            &namespace,
            json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}),
            Value::Null,
        )
    };
    let deployment = make("apps/v1", "Deployment", json!({"name": "web"}), &spec);
    let set = make("apps/v1", "ReplicaSet", owned(&deployment, "web-1"), &spec);
    let pod = make("v1", "Pod", owned(&set, "web-1-abc"), &json!({"containers": containers}));
    let entries =
        [("self", "kustomize.toolkit.fluxcd.io_Kustomization"), ("web", "apps_Deployment"), ("lost", "_ConfigMap")];
    let entries = entries.map(|(name, kind)| json!({"id": format!("{namespace}_{name}_{kind}"), "v": "v1"}));
    kustomization(
        &namespace,
        "self",
        &[],
        json!({"conditions": ready("True", "Succeeded", "applied"), "inventory": {"entries": entries}}),
    );

    let terminal = open(&Home::new(), &namespace, "applications", &[]);
    terminal.send("t");
    wait_for_row(&terminal, &["├─", "Kustomization", "cycle"]);
    wait_for_row(&terminal, &["ConfigMap", "lost", "missing"]);
    wait_for_row(&terminal, &["│   └─", "Pod", "web-1-abc"]);
    let about = json!({"kind": "Pod", "namespace": namespace, "name": "web-1-abc", "uid": pod["metadata"]["uid"]});
    let event = json!({"apiVersion": "v1", "kind": "Event", "metadata": {"name": "e"}, "type": "Warning", "reason": "BackOff", "message": "no such image", "involvedObject": about});
    shared().apply_in(&namespace, &event.to_string());
    wait_for_row(&terminal, &["BackOff", "no such image"]);

    terminal.send(["/Deployment", keys::ENTER].concat());
    wait_selected(&terminal, "Deployment");
    terminal.send("S");
    terminal.wait_for("Scale to how many replicas?");
}

#[test]
fn the_matrix_follows_cluster_labels_and_suspending_is_confirmed_and_never_green() {
    let namespace = shared().namespace("matrix");
    let make = |version, kind, metadata: Value, spec: Value, status| {
        create(
            shared(),
            &namespace,
            json!({"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}),
            status,
        )
    };
    for (name, stage) in [("north", "test"), ("south", "live")] {
        let metadata = json!({"name": name, "labels": {"stage": stage}});
        make(
            "cluster.kurator.dev/v1alpha1",
            "AttachedCluster",
            metadata,
            json!({"kubeconfig": {"name": name, "key": "config"}}),
            Value::Null,
        );
    }
    let clusters = ["north", "south"].map(|name| json!({"name": name, "kind": "AttachedCluster"}));
    make("fleet.kurator.dev/v1alpha1", "Fleet", json!({"name": "all"}), json!({"clusters": clusters}), Value::Null);
    let policy = |name, labels: Value| json!({"name": name, "destination": {"fleet": "all", "clusterSelector": {"matchLabels": labels}}, "kustomization": {"interval": "1m", "prune": true}});
    let spec = json!({
        "source": {"gitRepository": {"url": "http://127.0.0.1:1/shop", "interval": "1m"}},
        "syncPolicies": [policy("base", json!({})), policy("extras", json!({"stage": "test"}))],
    });
    let sync = |name, conditions| json!({"name": name, "kustomizationStatus": {"conditions": conditions, "lastAppliedRevision": "v7"}});
    let status = json!({
        "sourceStatus": {"gitRepoStatus": {"conditions": ready("True", "Succeeded", "fetched")}},
        "syncStatus": [
            sync("base-attachedcluster-north", ready("True", "Succeeded", "applied")),
            sync("base-attachedcluster-south", ready("False", "ApplyFailed", "quota exceeded")),
            sync("extras-attachedcluster-north", ready("True", "Succeeded", "applied")),
        ],
    });
    make("apps.kurator.dev/v1alpha1", "Application", json!({"name": "shop"}), spec, status);

    let terminal = open(&Home::new(), &namespace, "applications", &[]);
    wait_selected(&terminal, "2/3");
    terminal.wait_for("base on south: quota exceeded");
    terminal.send(keys::ENTER);
    wait_for_row(&terminal, &["north", "✓ v7"]);
    wait_for_row(&terminal, &["south", "✗ ApplyFailed", "not selected"]);
    shared().kubectl(&["label", "attachedcluster", "-n", &namespace, "south", "stage=test", "--overwrite"]);
    wait_for_row(&terminal, &["south", "✗ ApplyFailed", "? NotObserved"]);

    let application = || shared().get(&["applications.apps.kurator.dev", "-n", &namespace, "shop"]);
    terminal.send("s");
    terminal.wait_for("Suspend Application");
    assert_eq!(application()["metadata"]["generation"], 1);
    terminal.send(keys::ENTER);
    wait_for_row(&terminal, &["north", "‖ Suspended"]);
    assert_eq!(rows(&namespace)[0]["health"], "suspended");
    terminal.send(["s", keys::ENTER].concat());
    wait_for_row(&terminal, &["north", "✓ v7"]);
    terminal.send(["r", keys::ENTER].concat());
    until("a reconcile is asked for", || {
        application()["metadata"]["annotations"]["reconcile.fluxcd.io/requestedAt"].is_string()
    });
}
