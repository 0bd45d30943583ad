//! What the editor's review says of an Application that has been delivered.

use super::rig::{APPLICATIONS, APPLIED, GIT, MEMBERS, Rig, config_map};
use crate::edit::desk::{Editing, ready};
use crate::support::keys::ENTER;
use crate::support::{Program, program, until};

#[test]
fn the_review_names_the_clusters_gained_and_lost_and_what_is_then_pruned() {
    let Some(_) = program(Program::Kustomize) else { return };
    let (rig, [one, two]) = (Rig::new("review"), &*MEMBERS);
    rig.attach_member("east", "live", one);
    rig.attach_member("west", "lively", two);
    rig.fleet(&["east", "west"]);
    rig.origin.commit("app.git", &[("a.yaml", &config_map("settings", "1"))]);
    let destination = "{fleet: all, clusterSelector: {matchLabels: {env: live}}}";
    let policy = "{kustomization: {path: ./, interval: 1h, prune: true}}";
    rig.application("subject", &format!("{{source: {GIT}, destination: {destination}, syncPolicies: [{policy}]}}"));
    let _running = rig.run("applications:direct");
    rig.until_reason("subject", "subject", APPLIED);

    let launch = rig.home.launch(&["-n", &rig.namespace, "--view", APPLICATIONS]).size(160, 60);
    let terminal = ready(launch.kubeconfig(rig.hub.kubeconfig()));
    terminal.open();
    terminal.append("env: live", "ly");
    let screen = terminal.review(&format!("ConfigMap {}/settings", rig.namespace));
    let says = |words: &[&str]| screen.lines().any(|line| words.iter().all(|word| line.contains(word)));
    assert!(says(&["gains", "west"]) && says(&["loses", "east", "objects to be pruned: 1"]), "{screen}");
    assert_eq!(rig.names(one, "configmaps"), ["settings"]);

    terminal.send(ENTER);
    until("it has moved", || rig.names(one, "configmaps").is_empty() && rig.names(two, "configmaps") == ["settings"]);
}

#[test]
fn the_review_leads_from_a_delivered_object_to_its_application() {
    let Some(_) = program(Program::Kustomize) else { return };
    let rig = Rig::new("review");
    let policy = "{kustomization: {path: ./, interval: 1h, prune: true}}";
    rig.origin.commit("app.git", &[("a.yaml", &config_map("subject", "one"))]);
    rig.application("bystander", &format!("{{source: {}, syncPolicies: [{policy}]}}", GIT.replace("app.git", "none")));
    rig.application("courier", &format!("{{source: {GIT}, syncPolicies: [{policy}]}}"));
    let _running = rig.run("applications:direct");
    rig.until_reason("courier", "courier", APPLIED);

    let launch = rig.home.launch(&["-n", &rig.namespace, "--view", "configmaps"]);
    let terminal = ready(launch.kubeconfig(rig.hub.kubeconfig()));
    terminal.send("/subject\r");
    terminal.open();
    terminal.append("value: one", "s");
    terminal.review("owns it and may undo the edit; o goes there");
    terminal.send("o");
    terminal.wait_for(&format!("Application {}/courier", rig.namespace));
}
