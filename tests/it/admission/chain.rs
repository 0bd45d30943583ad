//! Holds `admit` against the calls that a real API server makes.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::recorder::Recorder;
use super::{admit, apply_all, configuration, rows, seeded, short};
use crate::support::{TestCluster, until};

struct Trial {
    cluster: TestCluster,
    client: kube::Client,
    recorder: Recorder,
    requests: usize,
    verdicts: usize,
    calls: usize,
    disagreements: Vec<String>,
}

impl Trial {
    /// The answer's status, body and warnings.
    fn send(&self, method: &str, path: &str, body: &Value) -> (u16, Value, Vec<String>) {
        let body = if body.is_null() { Vec::new() } else { body.to_string().into_bytes() };
        let request = http::Request::builder().method(method).uri(path).header("content-type", "application/json");
        self.recorder.runtime.block_on(async {
            let reply = self.client.send(request.body(body.into()).expect("a request")).await.expect("an answer");
            let warnings =
                reply.headers().get_all("warning").iter().map(|text| text.to_str().expect("text").to_owned());
            let (warnings, code) = (warnings.collect(), reply.status().as_u16());
            let body = reply.into_body().collect_bytes().await.expect("a body");
            (code, serde_json::from_slice(&body).expect("JSON"), warnings)
        })
    }

    /// Asks `admit` about `object`, then makes the request, and notes where the two disagree.
    fn compare(&mut self, object: &Value, flags: &[&str], method: &str, path: &str, body: &Value) {
        let steps = rows(admit(&self.cluster, object, &[flags, &["-o", "json", "--with-policies"]].concat()));
        self.recorder.take();
        let (code, answer, warnings) = self.send(method, path, body);
        // No pod runs, so a connection fails, but only after admission.
        assert!(code < 300 || path.contains("/exec"), "{method} {path}: {answer}");
        let calls = self.recorder.take();
        let warned = warnings.iter().filter_map(|warning| warning.split('\'').nth(1).map(str::to_owned));
        let happened = BTreeSet::from_iter(calls.iter().cloned().chain(warned));
        for step in &steps {
            if step["called"] != happened.contains(&short(&step["webhook"])) || step["certain"] != true {
                self.disagreements.push(format!("{method} {path}: {step}"));
            }
        }
        let in_turn = steps.iter().filter(|step| step["phase"] == "mutating" && step["called"] == true);
        let in_turn = Vec::from_iter(in_turn.map(|step| short(&step["webhook"])));
        if !calls.starts_with(&in_turn) {
            self.disagreements.push(format!("{method} {path}: {in_turn:?} were to come first in {calls:?}"));
        }
        (self.requests, self.verdicts, self.calls) =
            (self.requests + 1, self.verdicts + steps.len(), self.calls + happened.len());
    }

    /// Creates an object, changes its labels, writes its subresources and deletes it.
    fn live(&mut self, collection: &str, object: &Value, subresources: &[&str]) {
        let path = format!("{collection}/{}", object["metadata"]["name"].as_str().expect("a name"));
        self.compare(object, &["--operation", "CREATE"], "POST", collection, object);
        let mut changed = self.send("GET", &path, &Value::Null).1;
        changed["metadata"]["labels"] = json!({"tier": "db", "env": "dev"});
        self.compare(&changed, &["--operation", "UPDATE"], "PUT", &path, &changed);
        for part in subresources {
            let (stored, path) = (self.send("GET", &path, &Value::Null).1, format!("{path}/{part}"));
            let (metadata, flags) = (json!({"name": object["metadata"]["name"]}), ["--subresource", part]);
            match *part {
                "exec" => {
                    self.compare(&stored, &flags, "POST", &format!("{path}?command=true&stdout=true"), &Value::Null)
                }
                "token" => self.compare(&stored, &flags, "POST", &path, &json!({"metadata": metadata, "spec": {}})),
                "eviction" => {
                    let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": metadata});
                    return self.compare(&stored, &flags, "POST", &path, &eviction);
                }
                _ => self.compare(&stored, &flags, "PUT", &path, &self.send("GET", &path, &Value::Null).1),
            }
        }
        self.compare(object, &["--operation", "DELETE"], "DELETE", &path, &Value::Null);
    }
}

fn object(version: &str, kind: &str, namespace: &str, mut rest: Value) -> Value {
    let mut object =
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": "web", "labels": {"tier": "web"}}});
    if !namespace.is_empty() {
        rest["metadata"]["namespace"] = namespace.into();
    }
    json_patch::merge(&mut object, &rest);
    object
}

/// Widgets are served as v1 and v2, and no longer as v1alpha1.
fn prepare(cluster: &TestCluster) {
    let versions = [("v1alpha1", false), ("v1", true), ("v2", true)].map(|(name, served)| {
        let scale = json!({"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"});
        json!({
            "name": name, "served": served, "storage": name == "v1", "subresources": {"status": {}, "scale": scale},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
        })
    });
    let spec = json!({"group": "test.example", "scope": "Namespaced", "names": {"kind": "Widget", "plural": "widgets"}, "versions": versions});
    let definition = json!({"metadata": {"name": "widgets.test.example"}, "spec": spec});
    let namespace = |name| object("v1", "Namespace", "", json!({"metadata": {"name": name, "labels": {"env": name}}}));
    let definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", definition);
    apply_all(cluster, &[definition, namespace("prod"), namespace("dev")]);
    until("widgets are served", || cluster.try_kubectl(&["get", "widgets.v2.test.example"], "").status.success());
}

/// `KUBEAPPS_TEST_SEED` tries another set.
#[test]
fn the_prediction_agrees_with_the_api_server_for_240_seeded_webhooks_and_30_policies() {
    let (cluster, recorder) = (TestCluster::bare(), Recorder::start());
    let seed = std::env::var("KUBEAPPS_TEST_SEED").map_or(1, |seed| seed.parse().unwrap());
    let rng = &mut fastrand::Rng::with_seed(seed);
    prepare(&cluster);
    let rule = json!({"apiGroups": [""], "apiVersions": ["v1"], "resources": ["secrets"], "operations": ["CREATE"]});
    let marker = seeded::policy("marker", json!({"resourceRules": [rule]}), Vec::new());
    apply_all(&cluster, &[seeded::policies(rng), marker.into()].concat());
    let secret = ["create", "secret", "generic", "marker", "--dry-run=server"];
    until("the policies are in force", || cluster.try_kubectl(&secret, "").stderr.contains("'marker'"));
    recorder.register(&cluster, &seeded::configurations(rng, &recorder));
    let client = recorder.runtime.block_on(cluster.client());
    let mut trial = Trial { cluster, client, recorder, requests: 0, verdicts: 0, calls: 0, disagreements: Vec::new() };

    let pod =
        json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web"}]}});
    let deployment = json!({"spec": {"replicas": 2, "selector": {"matchLabels": {"app": "web"}}, "template": pod}});
    let scaler = json!({"spec": {"maxReplicas": 2, "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}});
    let (event, widget) = (json!({"involvedObject": {"namespace": "dev"}}), json!({"spec": {"replicas": 3}}));
    let fresh = json!({"metadata": {"name": "fresh", "labels": {"env": "prod"}}});
    let new_event = json!({
        "eventTime": "2025-01-01T00:00:00.000000Z", "reportingController": "test.example/c", "reportingInstance": "c",
        "action": "Test", "reason": "Test", "type": "Normal", "regarding": {"namespace": "prod"},
    });
    let (bare, none) = (json!({"metadata": {"labels": null}}), json!({}));
    let lives: [(_, _, _, _, _, &[&str]); 15] = [
        ("v1", "ConfigMap", "configmaps", "prod", &none, &[]),
        ("v1", "ConfigMap", "configmaps", "default", &bare, &[]),
        ("v1", "Pod", "pods", "prod", &pod, &["status", "exec", "eviction"]),
        ("v1", "ServiceAccount", "serviceaccounts", "dev", &none, &["token"]),
        ("v1", "Event", "events", "dev", &event, &[]),
        ("events.k8s.io/v1", "Event", "events", "prod", &new_event, &[]),
        ("v1", "Namespace", "namespaces", "", &fresh, &["status"]),
        ("v1", "Node", "nodes", "", &none, &["status"]),
        ("apps/v1", "Deployment", "deployments", "dev", &deployment, &["status", "scale"]),
        ("autoscaling/v1", "HorizontalPodAutoscaler", "horizontalpodautoscalers", "prod", &scaler, &["status"]),
        ("autoscaling/v2", "HorizontalPodAutoscaler", "horizontalpodautoscalers", "dev", &scaler, &[]),
        ("test.example/v1", "Widget", "widgets", "dev", &widget, &["status"]),
        ("test.example/v2", "Widget", "widgets", "prod", &widget, &["scale"]),
        ("rbac.authorization.k8s.io/v1", "ClusterRole", "clusterroles", "", &none, &[]),
        (
            "admissionregistration.k8s.io/v1",
            "ValidatingWebhookConfiguration",
            "validatingwebhookconfigurations",
            "",
            &none,
            &[],
        ),
    ];
    for (version, kind, plural, namespace, rest, subresources) in lives {
        let place = if namespace.is_empty() { String::new() } else { format!("namespaces/{namespace}/") };
        let collection = format!("/{}/{version}/{place}{plural}", if version == "v1" { "api" } else { "apis" });
        trial.live(&collection, &object(version, kind, namespace, rest.clone()), subresources);
    }
    let question = json!({"metadata": {"name": null, "labels": null}, "spec": {"user": "x", "resourceAttributes": {}}});
    let review = object("authorization.k8s.io/v1", "SubjectAccessReview", "", question);
    trial.compare(&review, &[], "POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", &review);
    let [_, binding] = seeded::policy("unbound", Value::Null, Vec::new());
    trial.compare(
        &binding,
        &[],
        "POST",
        "/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings",
        &binding,
    );

    let Trial { requests, verdicts, calls, disagreements, .. } = &trial;
    println!("{requests} requests, {verdicts} verdicts, {calls} of them calls");
    assert!(disagreements.is_empty(), "{} disagreements:\n{}", disagreements.len(), disagreements.join("\n"));
    assert!(*calls > verdicts / 20 && *calls < verdicts / 2, "the set is too one-sided to prove anything");
}

#[test]
fn mutations_reinvocation_and_failing_conditions_play_out_as_foretold() {
    let (cluster, recorder) = (TestCluster::bare(), Recorder::start());
    let hook = |name, changes| recorder.webhook(name, "configmaps", changes);
    let if_added = json!({"objectSelector": {"matchLabels": {"added": "yes"}}, "timeoutSeconds": 4});
    let fragile = json!({"matchConditions": [{"name": "mode", "expression": "object.data.mode == 'strict'"}]});
    let mutating = [
        hook("early", if_added.clone()),
        hook("again", json!({"reinvocationPolicy": "IfNeeded", "timeoutSeconds": 2})),
        hook("label", json!({"timeoutSeconds": 3})),
        hook("late", if_added),
    ];
    let validating = [hook("always", json!({"timeoutSeconds": 5})), hook("fragile", fragile)];
    recorder.register(
        &cluster,
        &[configuration("Mutating", "m", &mutating), configuration("Validating", "v", &validating)],
    );
    let map = |data| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "web"}, "data": data});
    let create = |map: &Value| cluster.try_kubectl(&["create", "--dry-run=server", "-f", "-"], &map.to_string());
    let foretold = |map: &Value, field: &str| {
        let steps = rows(admit(&cluster, map, &["-o", "json"])).into_iter();
        Vec::from_iter(
            steps.filter(|step| ![json!(false), json!([])].contains(&step[field])).map(|step| short(&step["webhook"])),
        )
    };

    let lax = map(json!({"mode": "lax"}));
    create(&lax).success();
    assert_eq!(recorder.take(), ["again", "label", "late", "again", "always"]);
    assert_eq!(foretold(&lax, "called"), ["again", "label", "always"]);
    assert_eq!(foretold(&lax, "swayedBy"), ["late", "fragile"]);
    let page = admit(&cluster, &lax, &[]).success();
    assert!(page.contains("Worst delay   21 s"), "2 twice, 3 and 4, then the longer of 5 and 10:\n{page}");

    let modeless = map(json!({"other": "key"}));
    assert!(create(&modeless).stderr.contains("no such key: mode"));
    assert_eq!(recorder.take(), ["again", "label", "late", "again"]);
    assert_eq!(foretold(&modeless, "called"), ["again", "label"]);
    assert_eq!(foretold(&modeless, "refuses"), ["fragile"]);
}
