use serde_json::json;

use super::desk::{Desk, Editing, PASSED, ready};
use crate::support::keys::{ENTER, ESC, ctrl};
use crate::support::{shared, until};

#[test]
fn nothing_is_written_before_enter_and_then_kubectl_and_the_journal_confirm_it() {
    let desk = Desk::ingress();
    let (before, terminal) = (desk.object(), ready(desk.launch(&[]).size(80, 24)));
    terminal.open();
    terminal.append("second.test", "ing");
    let screen = terminal.review(PASSED);
    assert!(
        screen.contains("- │   - host: second.test ") && screen.contains("+ │   - host: second.testing"),
        "{screen}"
    );
    assert_eq!(desk.object(), before);

    terminal.send(ENTER);
    terminal.wait_for("✓ saved Ingress");
    assert_eq!(desk.object()["spec"]["rules"][1]["host"], "second.testing");
    assert_eq!(desk.drafts(), []);
    assert!(
        desk.files().iter().any(|(path, text)| path.ends_with("operator.jsonl") && text.contains("second.testing"))
    );
}

#[test]
fn an_edit_changes_only_what_was_edited() {
    let data = json!({
        "a": "on", "b": "0644", "c": "1e3", "d": "9007199254740993", "e": "two\n  lines \n\n", "f": "tab\there\r\n",
        "g": "\u{1b}[2J\u{202e}世界", "h": "a\n\tb\n", "on": "", "0644": "~",
    });
    let object = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "subject", "labels": { "team": "shop" } }, "data": data });
    let template = "{apiVersion: v1, kind: PodTemplate, metadata: {name: subject, labels: {team: shop}}, template: \
                    {spec: {terminationGracePeriodSeconds: 9007199254740993, containers: [{name: a, image: a}]}}}";
    for (kind, manifest) in [("configmaps", object.to_string().as_str()), ("podtemplates", template)] {
        let desk = Desk::with(kind, manifest);
        let (mut expected, terminal) = (desk.object(), desk.editor());
        terminal.append("team: shop", "ping");
        terminal.save();
        let after = desk.object();
        expected["metadata"]["labels"]["team"] = "shopping".into();
        expected["metadata"]["resourceVersion"] = after["metadata"]["resourceVersion"].clone();
        assert_eq!(after, expected);
        assert!(!String::from_utf8_lossy(&terminal.raw()).contains('\u{202e}'));
    }
}

#[test]
fn a_refusal_returns_to_the_text_with_the_cursor_on_the_field() {
    let desk = Desk::ingress();
    let terminal = desk.editor();
    let faults = [
        ("second.test", "_", "Invalid value", "host: second.test_"),
        ("pathType", "\rpathTypo: x", "unknown field", "pathTypo: x"),
        ("number: 80", "x", "wants int32, not string", "number: 80x"),
        ("team: shop", "\rlive: on", "put it in quotes", "live: on"),
    ];
    for (near, typed, answer, field) in faults {
        terminal.append(near, typed);
        terminal.send("\x1b[1;5H");
        assert!(terminal.review("refused the change").contains(answer), "{}", terminal.text());
        terminal.send(ENTER);
        terminal.wait_for_cursor_at(field);
        terminal.send(ctrl('z').repeat(5));
        terminal.wait_gone(field);
    }
    terminal.append("second.test", "ing");
    terminal.save();
}

#[test]
fn a_refusal_that_comes_only_at_the_write_returns_to_the_text_too() {
    let desk = Desk::with("configmaps", "{apiVersion: v1, kind: ConfigMap, metadata: {name: subject}, data: {a: old}}");
    let terminal = desk.editor();
    terminal.append("a: old", "er");
    terminal.review(PASSED);
    desk.kubectl("patch", &["-p", r#"{"immutable": true}"#]);
    terminal.send(ENTER);
    terminal.wait_for("field is immutable");
    terminal.wait_for_cursor_at("data:");
    desk.wait_for_draft("older");
}

#[test]
fn defaults_and_warnings_are_shown_apart_from_the_operators_change() {
    let service = "{apiVersion: v1, kind: Service, metadata: {name: subject}, spec: {ports: [{name: web, port: 80}]}}";
    let desk = Desk::with("services", service);
    let terminal = ready(desk.launch(&[]).size(120, 60));
    terminal.open();
    terminal.append("ports:", "\r- {name: admin, port: 81}");
    terminal.append("sessionAffinity", "\rexternalName: ignored.test");
    let screen = terminal.review("The webhook chain");
    let (own, servers) = screen.split_once("What defaults and webhooks would do").unwrap();
    assert!(own.contains("+ │     port: 81") && !own.contains("targetPort: 81"), "{screen}");
    assert!(servers.contains("+ │     targetPort: 81"), "{screen}");
    assert!(own.contains("spec.externalName is ignored"), "{screen}");
}

#[test]
fn a_new_object_begins_as_a_skeleton_that_the_server_accepts() {
    let desk = Desk::ingress();
    for view in ["ingress", "configmaps", "secrets", "applications", "policies.kyverno.io"] {
        let terminal =
            desk.home.launch(&["-n", &desk.namespace, "--view", view]).kubeconfig(shared().kubeconfig()).terminal();
        terminal
            .wait_until("the view is open", |screen| !screen.contains("╭ Overview") && screen.contains("connected"));
        terminal.send("nfresh");
        terminal.review("creates the object");
        terminal.send(ENTER);
        terminal.wait_for("✓ created");
        let kind = if view == "applications" { "applications.apps.kurator.dev" } else { view };
        assert_eq!(shared().get(&["-n", &desk.namespace, kind, "fresh"])["metadata"]["name"], "fresh");
    }
}

#[test]
fn a_new_object_never_replaces_one_of_its_name() {
    let desk = Desk::ingress();
    let terminal = desk.console();
    terminal.send("nsubject");
    terminal.review("already exists");
    terminal.send(ESC);
    terminal.wait_for_cursor_at("name: subject");
}

#[test]
fn a_change_that_the_console_proposes_can_be_dropped_edited_or_applied() {
    let deployment = "{apiVersion: apps/v1, kind: Deployment, metadata: {name: subject}, spec: {selector: {matchLabels: \
                      {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}";
    let desk = Desk::with("deployments", deployment);
    let (before, terminal) = (desk.object(), desk.console());
    terminal.send("T");
    terminal.wait_for(PASSED);
    terminal.send(ESC);
    terminal.wait_for("? help");
    assert_eq!((desk.object(), desk.drafts()), (before, vec![]));

    terminal.send("T");
    terminal.wait_for(PASSED);
    terminal.send("e");
    terminal.wait_gone(PASSED);
    terminal.append("replicas: 1", "2");
    terminal.save();
    let spec = &desk.object()["spec"];
    assert_eq!(spec["replicas"], 12);
    assert!(spec["template"]["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string());
}

#[test]
fn a_read_only_console_opens_no_editor() {
    let desk = Desk::ingress();
    let terminal = ready(desk.launch(&["--read-only"]));
    for key in ["e", "E", "n"] {
        terminal.send(key);
        terminal.wait_for("is read-only here");
        terminal.send("j");
        terminal.wait_gone("is read-only here");
    }
}

#[test]
fn a_user_who_may_not_write_is_told_so_in_the_review() {
    let (desk, user) = (Desk::ingress(), shared().user("viewer"));
    shared().grant(&user, Some(&desk.namespace), &["get", "list", "watch"], &["ingresses.networking.k8s.io"]);
    let terminal = ready(desk.launch(&[]).kubeconfig(user.kubeconfig()));
    terminal.open();
    terminal.append("second.test", "ing");
    terminal.review("forbidden");
    until("the draft is kept", || desk.drafts().len() == 1);
}
