//! What `install` prints, applied, and run with its own account's token.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::operator::rig::{Board, LOOPBACK, Running, cluster};
use crate::support::{Home, TestCluster, kubectl, until};

/// Applies the installation, and returns its account's kubeconfig and its container's arguments.
fn install(server: &TestCluster, home: &Home, namespace: &str, args: &[&str]) -> (PathBuf, Vec<String>) {
    server.kubectl(&["label", "namespace", namespace, "pod-security.kubernetes.io/warn=restricted"]);
    let printed = home.launch(&[&["install", "-n", namespace], args].concat()).run().success();
    server.try_kubectl(&["apply", "--server-side", "--warnings-as-errors", "-f", "-"], &printed).success();

    let mut config: Value = serde_json::from_slice(&std::fs::read(server.kubeconfig()).unwrap()).unwrap();
    config["users"][0]["user"] =
        json!({ "token": server.kubectl(&["create", "token", "kubeapps-tui", "-n", namespace]).trim() });
    let kubeconfig = home.write("account/kubeconfig", config.to_string());
    until("the rights are in force", || {
        kubectl(&kubeconfig, &["auth", "can-i", "create", "leases", "-n", namespace], "").status.success()
    });
    let deployment = server.get(&["deployment", "kubeapps-tui", "-n", namespace]);
    let arguments: Vec<String> =
        serde_json::from_value(deployment["spec"]["template"]["spec"]["containers"][0]["args"].clone()).unwrap();
    assert_eq!(arguments[0], "run");
    (kubeconfig, arguments[1..].to_vec())
}

#[test]
fn the_printed_role_suffices_for_an_app_and_reaches_no_other_crd_or_webhook() {
    let board = Board::new();
    let (kubeconfig, arguments) = install(cluster(), &board.home, &board.name, &["operator:app.yaml"]);

    // There is no kubelet, so the test mounts the files and leads the ports to loopback.
    for (name, text) in cluster().get(&["configmap", "kubeapps-tui", "-n", &board.name])["data"].as_object().unwrap() {
        board.home.write(&format!("mounted/{name}"), text.as_str().unwrap());
    }
    let service = format!("--webhook-service={}/kubeapps-tui", board.name);
    let here = |argument: &String| argument.replace("/etc/kubeapps-tui", "mounted").replace(&service, LOOPBACK);
    let arguments = Vec::from_iter(arguments.iter().filter(|argument| !argument.starts_with("metrics:")).map(here));
    let mut running = Running::start(&board.home, &kubeconfig, &Vec::from_iter(arguments.iter().map(String::as_str)));
    running.wait_for("with its webhooks");
    board.wait_until_enforced();

    board.create("v1", "a", json!({ "text": "hello" }), &[]).success();
    let user = cluster().user("caller");
    cluster().grant(&user, Some(&board.name), &["get"], &[&format!("notices/banner.{}", board.group())]);
    assert_eq!(board.route(&user, "v1", "/a/banner").success(), r#""HELLO""#);
    running.terminate();
    assert_eq!(board.webhooks(), [Value::Null, Value::Null]);
    assert!(!running.log().contains("forbidden"), "{}", running.log());

    for (verb, what) in [
        ("patch", "crd/appmanifests.apps.grafana.app"),
        ("create", "validatingwebhookconfigurations"),
        ("get", "secrets"),
    ] {
        assert_eq!(kubectl(&kubeconfig, &["auth", "can-i", verb, what], "").stdout.trim(), "no", "{verb} {what}");
    }
}
