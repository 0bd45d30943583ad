//! What is known of Kubernetes' own kinds without a cluster, held against a real one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::check::{found, on_cluster, on_files, refused};
use crate::support::{Home, shared};

#[test]
fn the_allowed_values_are_those_of_the_servers_openapi() {
    let raw = |path: &str| serde_json::from_str::<Value>(&shared().kubectl(&["get", "--raw", path])).unwrap();
    let (paths, mut types) = (raw("/openapi/v3"), serde_json::Map::new());
    let ours = include_str!("../../../src/cluster/files/choices.txt");
    for path in paths["paths"].as_object().unwrap().keys().filter(|path| path.ends_with("/v1")) {
        let group = path.split('/').nth(1).unwrap().split('.').next().unwrap();
        if path == "api/v1" || ours.contains(&format!(".{group}.v1.")) {
            types.extend(raw(&format!("/openapi/v3/{path}"))["components"]["schemas"].as_object().unwrap().clone());
        }
    }
    for line in ours.lines().skip(1) {
        let [name, field, choices @ ..] = &Vec::from_iter(line.split(' '))[..] else { panic!("{line}") };
        let field = &types[*name]["properties"][field];
        let theirs = field.get("items").unwrap_or(field)["enum"].as_array().unwrap().iter();
        let theirs = BTreeSet::from_iter(theirs.filter_map(Value::as_str).filter(|choice| !choice.is_empty()));
        assert_eq!(BTreeSet::from_iter(choices.iter().copied()), theirs, "{line}");
    }
}

#[test]
fn what_the_server_accepts_despite_its_schema_is_accepted_without_it() {
    let nested = (0..20).fold("{type: string}".to_owned(), |items, _| format!("{{type: array, items: {items}}}"));
    let text = "\
apiVersion: batch/v1
kind: Job
metadata: {name: a}
spec:
  podFailurePolicy: {rules: [{action: Ignore, onPodConditions: [{type: DisruptionTarget}]}]}
  template:
    metadata: {creationTimestamp: null}
    spec:
      restartPolicy: Never
      tolerations: [{operator: Exists, effect: ''}]
      volumes: [{name: a, iscsi: {targetPortal: 127.0.0.1, iqn: 'iqn.2001-04.test.a:b'}}]
      containers:
      - name: a
        image: a
        resources: {limits: {cpu: 0.5}}
        livenessProbe: {httpGet: {port: 80, httpHeaders: [{name: A}]}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: a}, roleRef: {kind: Role, name: a}}
---
{apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: a}, addressType: IPv4}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: a}}
---
{apiVersion: storage.k8s.io/v1, kind: CSIDriver, metadata: {name: a}}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {}}
---
apiVersion: autoscaling/v1
kind: HorizontalPodAutoscaler
metadata: {name: a}
spec: {maxReplicas: 2, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: caps.check.test}
spec:
  group: check.test
  scope: Cluster
  names: {kind: Cap, plural: caps}
  versions:
  - {name: v1, served: true, storage: true, schema: &schema {openAPIV3Schema: {type: object, properties: {
      size: {type: integer, default: 1, enum: [1, 2]}, tags: {type: object, additionalProperties: true}, deep: NESTED}}}}
  - {name: v2, schema: *schema}
"
    .replace("NESTED", &nested);
    for output in [on_cluster(&shared().namespace("check"), &text), on_files(&Home::new(), &text)] {
        assert_eq!(found(&output, "error"), refused(&[]));
        assert_eq!(found(&output, "unknown"), refused(&[]));
    }
}
