//! The Webhooks view and its keys, in a terminal.

use serde_json::json;

use super::audit::{backend, calling};
use super::{apply_all, configuration, webhook};
use crate::support::{Home, Terminal, TestCluster, keys, until};

fn open(cluster: &TestCluster, view: &str) -> Terminal {
    Home::new().launch(&["--view", view]).kubeconfig(cluster.kubeconfig()).size(200, 50).terminal()
}

#[test]
fn an_outage_is_seen_bridged_and_undone() {
    let cluster = TestCluster::bare();
    cluster.kubectl(&["create", "namespace", "gate"]);
    apply_all(&cluster, &backend("hook", true));
    let webhooks = [calling("first", "hook", json!({})), calling("second", "hook", json!({}))];
    apply_all(&cluster, &[configuration("Validating", "gate", &webhooks)]);
    let stored = || cluster.get(&["validatingwebhookconfiguration", "gate"]);
    let policies = || [0, 1].map(|index| stored()["webhooks"][index]["failurePolicy"].clone());
    let toggle_second = |terminal: &Terminal| {
        terminal.wait_for("second.test.example");
        terminal.send("ji");
        terminal.wait_for("dry run passed");
        terminal.send(keys::ENTER);
    };

    let terminal = open(&cluster, "webhooks");
    terminal.wait_for("second.test.example");
    apply_all(&cluster, &backend("hook", false));
    terminal.wait_for("has 0 of 1 endpoints");
    toggle_second(&terminal);
    until("the second is ignored", || policies() == ["Fail", "Ignore"]);
    apply_all(&cluster, &backend("hook", true));
    terminal.wait_for("set to Ignore for an outage");

    let another = open(&cluster, "webhooks");
    toggle_second(&another);
    until("it is restored", || policies() == ["Fail", "Fail"]);
    terminal.wait_gone("set to Ignore for an outage");
    assert!(stored()["metadata"]["annotations"].is_null());

    terminal.send(keys::ENTER);
    terminal.wait_for("1 of 1 endpoints ready");
    terminal.send(keys::ESC);
    terminal.wait_gone("endpoints ready");
    cluster.kubectl(&["delete", "validatingwebhookconfiguration", "gate"]);
    terminal.wait_for("No admission webhook is registered.");
    terminal.send("6");
    terminal.wait_for("webhook-audit");
    terminal.wait_gone("metadata.name=hook");
}

#[test]
fn the_chain_of_any_object_follows_the_object() {
    let cluster = TestCluster::bare();
    cluster.kubectl(&["create", "configmap", "web"]);
    let changes = json!({"failurePolicy": "Ignore", "objectSelector": {"matchLabels": {"guarded": "yes"}}});
    let guard = webhook("guard", json!({"url": "https://127.0.0.1:1/"}), "configmaps", changes);
    apply_all(&cluster, &[configuration("Mutating", "gate", &[guard])]);

    let terminal = open(&cluster, "configmaps");
    terminal.wait_for("web");
    terminal.send("w");
    terminal.wait_for("DELETE");
    terminal.send(keys::ENTER);
    terminal.wait_for("objectSelector wants guarded=yes, and the object has no such label");
    cluster.kubectl(&["label", "configmap", "web", "guarded=yes"]);
    assert!(terminal.wait_for("rule 1 covers UPDATE configmaps").contains("1 of 1 called"));
    terminal.send(format!("wdelete{}", keys::ENTER));
    terminal.wait_for("rule 1 covers only CREATE, UPDATE");
}
