//! An edit that is open while the cluster fails.

use crate::cluster::rig::{reader_token, with_plugin};
use crate::edit::desk::{Editing, PASSED, ready};
use crate::support::keys::{ENTER, ESC};
use crate::support::{Home, Terminal, TestCluster, until};

const CRD: &str = "
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gizmos.drafts.test}
spec:
  group: drafts.test
  scope: Namespaced
  names: {kind: Gizmo, plural: gizmos}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
";
const GIZMO: &str = "{apiVersion: drafts.test/v1, kind: Gizmo, metadata: {name: subject}, spec: {size: 42}}";

/// Asks for the review until it gives this answer, and goes back to the text, which must be as it was typed.
fn review_until(terminal: &Terminal, answer: &str) {
    until(&format!("the review says {answer:?}"), || {
        terminal.review("╭ Review");
        let screen = terminal.wait_gone("Asking the server");
        terminal.send(ESC);
        assert!(terminal.wait_for("Ctrl-S review").contains("size: 420"));
        screen.contains(answer)
    });
}

#[test]
fn a_draft_outlasts_a_restart_lost_rights_a_failing_plugin_and_a_recreated_crd_and_is_written_once() {
    let (server, home) = (TestCluster::bare(), Home::new());
    let define = || {
        server.apply(CRD);
        until("the CRD is served", || server.try_kubectl(&["create", "-f", "-"], &format!("---\n{GIZMO}")).code() == 0);
    };
    define();
    let sign_in = || {
        let (token, account) = reader_token(&server, "default");
        home.write("token", token);
        account
    };
    let allow = || {
        let group = "--group=system:serviceaccounts";
        server.kubectl(&["create", "clusterrolebinding", "editors", "--clusterrole=cluster-admin", group]);
    };
    let account = sign_in();
    allow();
    let kubeconfig =
        with_plugin(&home, &server, "[ -e token ] || { echo 'signed out' >&2; exit 1; }; answer $(cat token)");
    let terminal = ready(home.launch(&["--view", "gizmos"]).kubeconfig(kubeconfig));
    terminal.open();
    terminal.append("size: 42", "0");

    server.stop_api_server();
    review_until(&terminal, "could not be checked");
    server.start_api_server().unwrap();
    review_until(&terminal, PASSED);

    server.kubectl(&["delete", "clusterrolebinding", "editors"]);
    review_until(&terminal, "forbidden");
    allow();
    review_until(&terminal, PASSED);

    std::fs::remove_file(home.path().join("token")).unwrap();
    let [.., namespace, name] = account.split(':').collect::<Vec<_>>()[..] else { panic!("{account}") };
    server.kubectl(&["delete", "serviceaccount", "-n", namespace, name]);
    review_until(&terminal, "signed out");
    sign_in();
    review_until(&terminal, PASSED);

    server.kubectl(&["delete", "crd", "gizmos.drafts.test"]);
    define();
    review_until(&terminal, "deleted and created again");
    terminal.review(PASSED);
    terminal.send(ENTER);
    terminal.wait_for("✓ saved");

    let gizmo = server.get(&["gizmos.drafts.test", "subject"]);
    assert_eq!((gizmo["spec"]["size"].as_i64(), gizmo["metadata"]["generation"].as_i64()), (Some(420), Some(2)));
    let journal = std::fs::read_to_string(home.path().join(".local/state/kubeapps-tui/journal/operator.jsonl"));
    assert_eq!(journal.unwrap().lines().count(), 1);
}
