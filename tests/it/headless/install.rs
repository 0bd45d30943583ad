//! What `install` prints, applied, and run with its own account's token.

use std::path::{Path, PathBuf};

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
    let mut running = start(cluster(), &board.home, &board.name, &kubeconfig, &arguments);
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

#[test]
fn the_printed_roles_suffice_for_the_other_runnables() {
    let (server, home) = (TestCluster::with_crds(), Home::new());
    let namespace = server.namespace("installed");
    server.apply_in(
        &namespace,
        "
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: shop}
spec:
  source: {gitRepository: {url: 'https://127.0.0.1/shop.git', interval: 1m, ref: {branch: main}}}
  syncPolicies: [{kustomization: {path: ., prune: true, interval: 1m}}]
",
    );
    home.write(
        "policy.yaml",
        "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: owned}
spec:
  rules:
  - name: owner
    match: {any: [{resources: {kinds: [Deployment]}}]}
    validate: {pattern: {metadata: {labels: {owner: '?*'}}}}
",
    );
    let gateway = format!("ingress-gateway:{namespace}/edge");
    let names = ["applications:flux", "policy-reports", "ingress-audit", "webhook-audit", &gateway];
    let (kubeconfig, arguments) =
        install(&server, &home, &namespace, &[&names[..], &["--policies=policy.yaml"]].concat());
    let mut running = start(&server, &home, &namespace, &kubeconfig, &arguments);
    for kind in ["kustomizations.kustomize.toolkit.fluxcd.io", "policyreports.wgpolicyk8s.io,reports.openreports.io"] {
        until(kind, || !server.kubectl(&["get", kind, "-n", &namespace, "-o", "name"]).is_empty());
    }
    running.wait_for(&format!("holds the Lease {namespace}/kubeapps-tui-ingress-gateway"));
    running.terminate();
    assert!(!running.log().contains("forbidden"), "{}", running.log());
}

/// There is no kubelet, so this mounts the files and leads the ports to loopback.
fn start(server: &TestCluster, home: &Home, namespace: &str, kubeconfig: &Path, arguments: &[String]) -> Running {
    for (name, text) in server.get(&["configmap", "kubeapps-tui", "-n", namespace])["data"].as_object().unwrap() {
        home.write(&format!("mounted/{name}"), text.as_str().unwrap());
    }
    let service = format!("--webhook-service={namespace}/kubeapps-tui");
    let here = |argument: &String| {
        argument
            .replace("/etc/kubeapps-tui", "mounted")
            .replace(&service, LOOPBACK)
            .replace("0.0.0.0:8080", "127.0.0.1:0")
    };
    let arguments = Vec::from_iter(arguments.iter().map(here));
    Running::start(home, kubeconfig, &Vec::from_iter(arguments.iter().map(String::as_str)))
}
