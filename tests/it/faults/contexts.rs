//! Nothing of one cluster reaches another.

use super::saboteur::{Fault, Saboteur};
use crate::cluster::rig::{config_map, two_contexts};
use crate::console::go;
use crate::edit::desk::{Desk, Editing, INGRESS, PASSED, ready};
use crate::operator::rig::cluster;
use crate::support::keys::{ENTER, ESC};
use crate::support::{shared, until};

#[tokio::test(flavor = "multi_thread")]
async fn a_switch_while_a_list_an_edit_and_a_writer_are_under_way_takes_none_of_them_along() {
    const WRITE: &str = "subject?fieldManager=kubeapps-tui&fieldValidation=Strict ";
    let (desk, saboteur, (alpha, omega)) = (Desk::ingress(), Saboteur::start().await, (shared(), cluster()));
    let namespace = &*desk.namespace;
    omega.kubectl(&["create", "namespace", namespace]);
    omega.apply_in(namespace, INGRESS);
    alpha.apply(&config_map(namespace, "of-alpha", "x").to_string());
    omega.apply(&config_map(namespace, "of-omega", "x").to_string());
    let everything = || omega.get(&["ingresses,leases,configmaps,events", "-n", namespace]);
    let untouched = everything();
    let is_held = || {
        alpha.get(&["leases", "-n", namespace])["items"][0]["spec"]["holderIdentity"]
            .as_str()
            .is_some_and(|holder| !holder.is_empty())
    };

    let kubeconfig = two_contexts(&desk.home, [&saboteur.kubeconfig, omega.kubeconfig()], namespace, "alpha");
    let writer = format!("ingress-gateway:{namespace}/edge");
    let terminal = ready(desk.launch(&["--run", &writer]).kubeconfig(kubeconfig));
    until("the writer is at work", is_held);
    terminal.open();
    terminal.append("second.test", "ing");
    terminal.review(PASSED);
    saboteur.plan(WRITE, Fault::Hold);
    terminal.send(ENTER);
    until("the write is under way", || saboteur.is_spent());
    terminal.send(ESC);
    terminal.wait_for("╭ Ingress");
    saboteur.plan("configmaps?", Fault::Hold);
    go(&terminal, "configmaps");
    until("the list is under way", || saboteur.is_spent());

    go(&terminal, "ctx omega");
    assert!(terminal.wait_for(&writer).contains("Switch to omega?"));
    terminal.send(ENTER);
    terminal.wait_for("of-omega");
    until("the writer has given its Lease back", || !is_held());
    saboteur.release();
    let screen = terminal.wait_for("saved Ingress");
    assert!(screen.contains("context omega") && !screen.contains("of-alpha"), "{screen}");
    assert_eq!(desk.object()["spec"]["rules"][1]["host"], "second.testing");
    assert_eq!(saboteur.arrivals(WRITE).len(), 1);

    go(&terminal, "ingress");
    terminal.wait_for("subject");
    terminal.open();
    assert!(!terminal.wait_for("second.test").contains("second.testing"));
    assert_eq!(everything(), untouched);
}
