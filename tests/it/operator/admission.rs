//! What must not get past an app's validation, and who may ask it.

use std::net::TcpStream;
use std::sync::Arc;

use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde_json::{Value, json};

use super::rig::{Board, Hook, LOOPBACK, client, cluster};
use crate::cluster::rig::Rig;
use crate::support::{Output, until};

const KEPT: &str = "kubeapps-tui/kept-v1";

const NO_LATIN: &str = "
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: living}
spec:
  rules:
  - name: language
    match: {any: [{resources: {kinds: [Notice]}}]}
    validate: {failureAction: Enforce, message: no Latin, pattern: {spec: {=(message): {=(language): '!la'}}}}
";

fn notice(board: &Board, version: &str, name: &str, spec: Value, language: &str) -> Value {
    let kept = json!([{ "at": "/spec/message", "key": "language", "value": language }]);
    let kept = if version == "v1" {
        json!([{ "at": "/spec", "key": "message", "value": { "language": language } }])
    } else {
        kept
    };
    let metadata = json!({ "name": name, "namespace": board.name, "annotations": { KEPT: kept.to_string() } });
    json!({ "apiVersion": format!("{}/{version}", board.group()), "kind": "Notice", "metadata": metadata, "spec": spec })
}

fn send(verb: &str, object: &Value) -> Output {
    cluster().try_kubectl(&[verb, "--validate=false", "-f", "-"], &object.to_string())
}

#[track_caller]
fn assert_refused(output: Output, cause: &str) {
    assert!(!output.status.success() && output.stderr.contains(cause), "{output:?}");
}

#[test]
fn kept_fields_that_a_client_writes_meet_the_schema_and_policies_of_the_version_that_has_them() {
    let board = Board::new();
    board.home.write("latin.yaml", NO_LATIN);
    let running = board.start(&[LOOPBACK, "--policies=latin.yaml"]);
    running.wait_for("with its webhooks");
    board.wait_until_enforced();
    let old = |name, language| notice(&board, "v1", name, json!({ "text": "hej" }), language);
    assert_refused(send("create", &old("a", "Swedish")), "kept-v1, as v2: spec.message.language must");
    assert_refused(send("create", &old("a", "la")), "no Latin");
    send("create", &old("restored", "sv")).success();
    assert_eq!(board.get("v2", "/restored")["spec"]["message"], json!({ "body": "hej", "language": "sv" }));

    // A kept field has no effect while the field itself is set.
    let both = notice(&board, "v2", "both", json!({ "message": { "body": "hej", "language": "sv" } }), "la");
    send("create", &both).success();
    let mut uncovered = board.get("v2", "/both");
    uncovered["spec"]["message"] = json!({ "body": "hej" });
    assert_refused(send("replace", &uncovered), "no Latin");

    // Conversion is all that sees an object in a namespace that is not covered.
    let (mut outside, namespace) = (old("outside", "Swedish"), cluster().namespace("outside"));
    outside["metadata"]["namespace"] = namespace.clone().into();
    send("create", &outside).success();
    let stored = cluster().get(&[&format!("notices.v2.{}", board.group()), "outside", "-n", &namespace]);
    assert_eq!(stored["spec"]["message"], json!({ "body": "hej" }));
    assert!(stored["metadata"]["annotations"][KEPT].as_str().unwrap().contains("Swedish"));

    let rule = "required: [body]\n              x-kubernetes-validations: [{rule: has(self.body)}]";
    board.home.write("app.yaml", board.manifest().replace("required: [body]", rule));
    running.wait_for("reloaded");
    assert_refused(send("create", &old("b", "sv")), "would get past the x-kubernetes-validations of v2");
    let mut edited = board.get("v1", "/restored");
    edited["spec"]["text"] = "hallå".into();
    send("replace", &edited).success();
    assert_eq!(board.get("v2", "/restored")["spec"]["message"], json!({ "body": "hallå", "language": "sv" }));
}

#[test]
fn a_deleted_object_may_lose_its_finalizers_and_nothing_else_gets_past_the_policies() {
    let board = Board::new();
    let running = board.run();
    let kind = format!("notices.{}", board.group());
    let patch = |patch: Value| {
        cluster().try_kubectl(&["patch", &kind, "a", "-n", &board.name, "--type=merge", "-p", &patch.to_string()], "")
    };
    board.create("v2", "a", json!({ "message": { "body": "a" } }), &[]).success();
    patch(json!({ "metadata": { "finalizers": ["a.test/one", "a.test/two"] } })).success();
    cluster().kubectl(&["delete", &kind, "a", "-n", &board.name, "--wait=false"]);
    let urgent = json!({ "metadata": { "finalizers": ["a.test/one"] }, "spec": { "level": "urgent" } });
    assert_refused(patch(urgent), "needs spec.contact");

    board.home.write("app.yaml", board.manifest().replace(r#"!= "urgent""#, r#"!= "info""#));
    running.wait_for("reloaded");
    assert_refused(patch(json!({ "metadata": { "labels": { "a": "b" } } })), "needs spec.contact");
    patch(json!({ "metadata": { "finalizers": ["a.test/one"] } })).success();
    patch(json!({ "metadata": { "finalizers": null } })).success();
    assert!(cluster().get(&[&kind, "a", "-n", &board.name]).is_null());
}

#[tokio::test(flavor = "multi_thread")]
async fn an_app_answers_for_its_own_namespaces_however_many_connections_lie_idle() {
    let board = Board::new();
    let _running = board.run();
    // Connecting installs the TLS provider.
    Rig::connect(cluster().kubeconfig()).await;
    let hook = Hook::of(&board.webhooks()[1]);
    let mut roots = rustls::RootCertStore::empty();
    roots.add(CertificateDer::from_pem_slice(&hook.authority).unwrap()).unwrap();
    let provider = Arc::clone(rustls::crypto::CryptoProvider::get_default().unwrap());
    let config = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    let config = Arc::new(config.with_root_certificates(roots).with_no_client_auth());
    let _idle = Vec::from_iter((0..520).map(|_| {
        let mut stream = TcpStream::connect(hook.origin.trim_start_matches("https://")).unwrap();
        stream.set_read_timeout(Some(crate::support::PATIENCE)).unwrap();
        let mut tls = rustls::ClientConnection::new(Arc::clone(&config), "127.0.0.1".try_into().unwrap()).unwrap();
        tls.complete_io(&mut stream).unwrap();
        stream
    }));
    until("a write passes", || board.create("v1", "a", json!({ "text": "a" }), &["--dry-run=server"]).status.success());

    let kind = json!({ "group": board.group(), "version": "v1", "kind": "Notice" });
    for (namespace, said) in
        [(&*board.name, "needs spec.contact"), ("default", "does not cover"), ("", "does not cover")]
    {
        let mut object = notice(&board, "v1", "a", json!({ "text": "a", "level": "urgent" }), "sv");
        object["metadata"]["namespace"] = namespace.into();
        let request =
            json!({ "uid": "1", "kind": kind, "operation": "CREATE", "namespace": namespace, "object": object });
        let asking = client(&hook.authority).post(format!("{}{}", hook.origin, hook.path));
        let answer = asking.body(json!({ "request": request }).to_string()).send().await.unwrap().text().await.unwrap();
        assert!(answer.contains(said), "{answer}");
    }
}
