//! An object that does not fit our types hides none of the good ones, and does not pass for good.

use serde_json::{Value, json};

use crate::console::wait_for_row;
use crate::controller::rig::{Rig, Trace, Widget};
use crate::support::keys::{ENTER, ctrl};
use crate::support::{ControlPlane, Home, TestCluster};

const OBJECTS: &str = "
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: good}
spec:
  source: {gitRepository: {url: 'https://127.0.0.1/shop.git', interval: 1m}}
  syncPolicies: [{kustomization: {path: ., prune: true, interval: 1m}}]
---
apiVersion: apps.kurator.dev/v1alpha1
kind: Application
metadata: {name: misfit}
spec: {source: 7, syncPolicies: {a: [true]}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: good}
spec:
  rules:
  - {name: a, match: {any: [{resources: {kinds: [Namespace]}}]}, validate: {pattern: {metadata: {name: '?*'}}}}
---
apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: misfit}
spec: {rules: none, background: [1]}
";

#[test]
fn a_view_lists_a_misfit_as_faulty_beside_the_others() {
    // The stock CRDs have open schemas.
    let server = TestCluster::start(ControlPlane::builder().stock_crds());
    server.apply(OBJECTS);
    for view in ["applications", "policies"] {
        let printed = Home::new().launch(&["get", view, "-o", "json"]).kubeconfig(server.kubeconfig()).run().success();
        let rows: Vec<Value> = serde_json::from_str(&printed).unwrap();
        let is_faulty = |name: &str| {
            let row = rows.iter().find(|row| row["name"] == name).unwrap_or_else(|| panic!("no {name}: {printed}"));
            row["health"] == "failing"
        };
        assert_eq!(["good", "misfit"].map(is_faulty), [false, true], "{printed}");
    }

    // Kubernetes stores 10,000 levels, which is more than we read.
    let nest = "[".repeat(9_990) + &"]".repeat(9_990);
    let head = r#""apiVersion":"apps.kurator.dev/v1alpha1","kind":"Application","metadata":{"name":"deep"}"#;
    let path = "/apis/apps.kurator.dev/v1alpha1/namespaces/default/applications";
    server
        .try_kubectl(&["create", "--raw", path, "-f", "-"], &format!(r#"{{{head},"spec":{{"x":{nest}}}}}"#))
        .success();
    let terminal = Home::new().launch(&["--view", "applications"]).kubeconfig(server.kubeconfig()).terminal();
    terminal.wait_for("good");
    terminal.send("/deep\r");
    wait_for_row(&terminal, &["│›?", "deep", "Unreadable"]);
    terminal.send(ctrl('d'));
    terminal.wait_for("Enter delete");
    terminal.send(ENTER);
    terminal.wait_for("deleted Application default/deep");
}

#[tokio::test]
async fn a_controller_reports_a_misfit_handles_the_others_and_takes_it_up_once_it_is_mended() {
    let (rig, trace) = (Rig::new().await, Trace::default());
    for (name, size) in [("a", json!(1)), ("misfit", json!("large")), ("z", json!(3))] {
        rig.put("Widget", name, json!({ "size": size }));
    }
    let controller = rig.controller::<Widget>("Widget");
    trace.follow(&controller, "saw");
    rig.start(&controller);
    trace.until("saw a 1", 1).await;
    trace.until("saw z 3", 1).await;
    rig.until_error("misfit").await;
    rig.put("Widget", "misfit", json!({ "size": 2 }));
    trace.until("saw misfit 2", 1).await;
    assert_eq!(trace.count("saw misfit gone"), 0);
}
