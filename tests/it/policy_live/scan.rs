//! `policy-scan` follows changes, and does no more work than they ask for.

use serde_json::json;

use super::{TEAM, codes, config_map, console, row, wait_line};
use crate::support::{Home, Terminal, TestCluster, shared};

/// A ConfigMap's team must be the one that `settings` names.
const LISTED: &str = "
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: listed}
spec:
  rules:
    - name: known-team
      match: {any: [{resources: {kinds: [ConfigMap], names: [app-0]}}]}
      context: [{name: settings, configMap: {name: settings, namespace: '{{ request.namespace }}'}}]
      validate: {pattern: {metadata: {labels: {team: '{{ settings.data.team }}'}}}}
";

fn settings(team: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"team": team}})
        .to_string()
}

/// The scan's work is the number of results that it has worked out.
#[track_caller]
fn wait_work(terminal: &Terminal, results: usize) {
    terminal.send("6");
    wait_line(terminal, &["policy-scan", &results.to_string()]);
    terminal.send("5");
}

#[test]
fn a_change_evaluates_again_only_what_depends_on_it() {
    let cluster = &TestCluster::with_crds();
    let objects = Vec::from_iter((0..40).map(|at| config_map(&format!("app-{at}"), "team-a")));
    cluster.apply_in("default", &format!("{}\n{}", objects.join("\n"), settings("team-a")));
    let terminal = console(cluster, &["--view", "runners"]);
    assert!(!terminal.wait_for("no policy has work").contains("watch:configmaps"));

    cluster.apply_in("default", TEAM);
    terminal.wait_for("watch:configmaps");
    wait_work(&terminal, 40);
    cluster.apply_in("default", LISTED);
    wait_line(&terminal, &["ok", "listed", "0", "1"]);
    wait_work(&terminal, 41);
    cluster.apply_in("default", &config_map("app-7", "none"));
    wait_line(&terminal, &["ownership", "1", "39"]);
    wait_work(&terminal, 42);
    cluster.apply_in("default", &settings("team-b"));
    wait_line(&terminal, &["failing", "listed", "1", "0"]);
    wait_work(&terminal, 44);

    let exception = json!({
        "apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": {"name": "seven"},
        "spec": {
            "exceptions": [{"policyName": "default/ownership", "ruleNames": ["*"]}],
            "match": {"any": [{"resources": {"kinds": ["ConfigMap"], "names": ["app-7"]}}]},
        },
    });
    cluster.apply_in("kube-system", &exception.to_string());
    wait_line(&terminal, &["ownership", "0", "39", "1", "skip"]);
    wait_work(&terminal, 84);
    cluster.kubectl(&["delete", "configmap", "app-8"]);
    wait_line(&terminal, &["ownership", "0", "38"]);
    cluster.kubectl(&["delete", "policies.kyverno.io", "--all"]);
    terminal.wait_for("There are no policies");
    terminal.send("6");
    terminal.wait_until("the watch has ended", |screen| {
        screen.contains("policy-scan") && !screen.contains("watch:configmaps")
    });
}

#[test]
fn a_policy_on_disk_follows_its_file_and_the_labels_of_the_namespace() {
    let (cluster, namespace, home) = (shared(), &shared().namespace("disk"), Home::new());
    cluster.apply_in(namespace, &config_map("app-web", "none"));
    let policy = TEAM.replace("kind: Policy", "kind: ClusterPolicy");
    let policy = policy.replace("names: ['app-*']", "namespaceSelector: {matchLabels: {guarded: 'yes'}}");
    let file = home.write("policy.yaml", &policy);
    let terminal =
        console(cluster, &["--view", "policies", "-n", namespace, "--policies", file.to_str().expect("text")]);
    wait_line(&terminal, &["ownership", "matches", "no", "object"]);
    cluster.kubectl(&["label", "namespace", namespace, "guarded=yes"]);
    wait_line(&terminal, &["failing", "ownership", "1", "0", "file"]);
    home.write("policy.yaml", policy.replace("team-?*", "?*"));
    wait_line(&terminal, &["ok", "ownership", "0", "1", "file"]);
}

#[test]
fn a_rule_that_needs_a_secrets_values_is_not_evaluated_unless_allowed_and_never_quotes_them() {
    let (cluster, namespace) = (shared(), &shared().namespace("secret"));
    cluster.kubectl(&["create", "secret", "generic", "login", "-n", namespace, "--from-literal=password=hunter2"]);
    let policy = "
apiVersion: kyverno.io/v1
kind: Policy
metadata: {name: secrets}
spec:
  rules:
    - name: typed
      match: {any: [{resources: {kinds: [Secret]}}]}
      validate: {pattern: {type: Opaque}}
    - name: no-password
      match: {any: [{resources: {kinds: [Secret]}}]}
      validate: {message: 'It is {{ request.object.data.password }}', pattern: {=(data): {=(password): ''}}}
";
    cluster.apply_in(namespace, policy);
    let without = row(cluster, namespace, "secrets", &[]);
    assert_eq!((codes(&without), &without["columns"]["PASS"]), (vec!["policy-not-evaluated"], &json!("1")));
    let with = row(cluster, namespace, "secrets", &["--policy-secrets"]);
    assert_eq!(codes(&with), ["policy-fail"]);
    assert!(!with.to_string().contains("aHVudGVyMg"), "{with}");
}
