//! The stock CRDs.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::{ControlPlane, Home, TestCluster, real_crds, shared};

/// What a client can tell of each CRD without reading its schema.
fn outlines(cluster: &TestCluster) -> BTreeMap<String, Value> {
    let list = cluster.get(&["crds"]);
    let outline = |crd: &Value| {
        let version =
            |v: &Value| (v["name"].to_string(), json!([v["served"], v["storage"], v["subresources"]["status"]]));
        let versions: BTreeMap<_, _> = crd["spec"]["versions"].as_array().into_iter().flatten().map(version).collect();
        (crd["metadata"]["name"].to_string(), json!([crd["spec"]["scope"], crd["spec"]["names"], versions]))
    };
    list["items"].as_array().into_iter().flatten().map(outline).collect()
}

#[test]
fn the_stock_crds_have_the_names_versions_and_subresources_of_the_real_ones() {
    if real_crds().is_none() {
        return eprintln!("skipped: KUBEAPPS_TEST_CRDS is not set");
    }
    let (stock, real) = (outlines(&TestCluster::start(ControlPlane::builder().stock_crds())), outlines(shared()));
    assert!(!stock.is_empty());
    for (name, outline) in stock {
        assert_eq!(outline, real[&name], "{name}");
    }
}

#[test]
fn a_given_crd_is_installed_in_place_of_the_stock_one() {
    let home = Home::new();
    let fleets = "\u{feff}---\r
apiVersion: apiextensions.k8s.io/v1\r
kind: CustomResourceDefinition\r
metadata: {name: fleets.fleet.kurator.dev}\r
spec:\r
  group: fleet.kurator.dev\r
  scope: Namespaced\r
  names: {kind: Fleet, plural: fleets}\r
  versions: [{name: v9, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]\r
---\r
";
    home.write("crds/README.md", "Not: [a manifest");
    home.write("crds/kurator/fleets.yml", fleets);
    let cluster = TestCluster::start(ControlPlane::builder().stock_crds().crds(home.path().join("crds")));
    let served = cluster.kubectl(&["api-versions"]);
    assert!(served.contains("fleet.kurator.dev/v9") && !served.contains("fleet.kurator.dev/v1alpha1"), "{served}");
    assert!(served.contains("apps.kurator.dev/v1alpha1"), "{served}");
}
