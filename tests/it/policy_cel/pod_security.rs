//! `validate.podSecurity` against the API server's own admission and against Kyverno.

use serde_json::{Value, json};

use super::{Case, stream};
use crate::support::shared;

/// Each departs in one way from a Pod that meets the restricted level. `null` removes a field.
fn departures() -> Vec<(&'static str, Value)> {
    let container = |fields: Value| json!({"container": fields});
    let security = |fields: Value| json!({"container": {"securityContext": fields}});
    let pod_security = |fields: Value| json!({"spec": {"securityContext": fields}});
    vec![
        ("none", json!({})),
        ("host-network", json!({"spec": {"hostNetwork": true}})),
        ("host-pid-off", json!({"spec": {"hostPID": false}})),
        ("host-path", json!({"spec": {"volumes": [{"name": "v", "hostPath": {"path": "/var/log"}}]}})),
        ("nfs", json!({"spec": {"volumes": [{"name": "v", "nfs": {"server": "files", "path": "/"}}]}})),
        ("empty-dir", json!({"spec": {"volumes": [{"name": "v", "emptyDir": {}}]}})),
        ("bare-init", json!({"spec": {"initContainers": [{"name": "init", "image": "setup"}]}})),
        ("host-port", container(json!({"ports": [{"containerPort": 80, "hostPort": 80}]}))),
        ("probe-host", container(json!({"livenessProbe": {"tcpSocket": {"host": "elsewhere", "port": 80}}}))),
        ("privileged", security(json!({"privileged": true, "allowPrivilegeEscalation": null}))),
        ("escalation", security(json!({"allowPrivilegeEscalation": true}))),
        ("sys-admin", security(json!({"capabilities": {"add": ["SYS_TIME", "NET_ADMIN"]}}))),
        ("chown", security(json!({"capabilities": {"add": ["CHOWN"]}}))),
        ("bind", security(json!({"capabilities": {"add": ["NET_BIND_SERVICE"]}}))),
        ("keeps-capabilities", security(json!({"capabilities": {"drop": ["KILL"]}}))),
        ("root-container", security(json!({"runAsNonRoot": false}))),
        ("root-user", security(json!({"runAsUser": 0}))),
        ("unconfined", security(json!({"seccompProfile": {"type": "Unconfined"}}))),
        ("app-armor", security(json!({"appArmorProfile": {"type": "Unconfined"}}))),
        ("se-linux-user", security(json!({"seLinuxOptions": {"user": "root"}}))),
        ("se-linux-type", pod_security(json!({"seLinuxOptions": {"type": "container_t"}}))),
        ("may-be-root", pod_security(json!({"runAsNonRoot": null}))),
        ("no-seccomp", pod_security(json!({"seccompProfile": null}))),
        ("sysctl", pod_security(json!({"sysctls": [{"name": "kernel.msgmax", "value": "1"}]}))),
    ]
}

/// Departures that a later version of the standard allows.
fn later_allowed() -> Vec<(&'static str, Value)> {
    let sysctl = json!([{"name": "net.ipv4.tcp_fin_timeout", "value": "1"}]);
    vec![
        ("later-sysctl", json!({"spec": {"securityContext": {"sysctls": sysctl}}})),
        ("later-se-linux", json!({"spec": {"securityContext": {"seLinuxOptions": {"type": "container_engine_t"}}}})),
        (
            "windows",
            json!({"spec": {"os": {"name": "windows"}, "securityContext": {"seccompProfile": null}}, "container": {"securityContext": null}}),
        ),
    ]
}

fn pod((name, departure): (&str, Value)) -> Value {
    let mut parts = json!({
        "container": {"name": "app", "image": "app:1", "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}}},
        "spec": {"securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}}},
    });
    json_patch::merge(&mut parts, &departure);
    parts["spec"]["containers"] = json!([parts["container"]]);
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": parts["spec"]})
}

fn policy(name: &str, pod_security: Value) -> Value {
    let rule = json!({"name": "standard", "match": {"any": [{"resources": {"kinds": ["Pod"]}}]}, "validate": {"podSecurity": pod_security}});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": {"rules": [rule]}})
}

fn failing(verdicts: &[String], policy: &str) -> Vec<String> {
    verdicts
        .iter()
        .filter_map(|verdict| verdict.strip_prefix(policy)?.strip_suffix(" fail"))
        .map(|name| name.trim().to_owned())
        .collect()
}

#[test]
fn each_level_and_version_refuses_what_the_api_server_refuses() {
    let cluster = shared();
    let objects = stream(departures().into_iter().chain(later_allowed()).map(pod));
    for (level, version) in [
        ("baseline", "latest"),
        ("baseline", "v1.28"),
        ("restricted", "latest"),
        ("restricted", "v1.21"),
        ("restricted", "v1.25"),
    ] {
        let namespace = cluster.namespace("pod-security");
        let labels = [
            format!("pod-security.kubernetes.io/enforce={level}"),
            format!("pod-security.kubernetes.io/enforce-version={version}"),
        ];
        cluster.kubectl(&["label", "namespace", &namespace, &labels[0], &labels[1]]);
        let create = || {
            cluster
                .try_kubectl(&["create", "--dry-run=server", "--validate=false", "-n", &namespace, "-f", "-"], &objects)
                .stderr
        };
        crate::support::until("the labels are in force", || create().contains(&format!("{level}:{version}")));
        let refusals = create();
        let refused = refusals.lines().filter(|line| line.contains("violates PodSecurity"));
        let mut refused: Vec<_> = refused.filter_map(|line| line.split("pods \"").nth(1)?.split('"').next()).collect();
        refused.sort_unstable();

        let policies = stream([policy("standard", json!({"level": level, "version": version}))]);
        let mut ours = failing(&Case { policies: &policies, objects: &objects, flags: &[] }.verdicts(), "standard");
        ours.sort_unstable();
        assert_eq!(ours, refused, "{level}:{version}\n{refusals}");
    }
}

#[test]
fn an_exclusion_forgives_what_kyverno_forgives() {
    let added = "spec.containers[*].securityContext.capabilities.add";
    let exclusions = [
        ("whole-control", json!({"controlName": "Capabilities", "images": ["app:*"]})),
        ("other-image", json!({"controlName": "Capabilities", "images": ["other"]})),
        (
            "some-values",
            json!({"controlName": "Capabilities", "images": ["*"], "restrictedField": added, "values": ["CHOWN", "SYS_*"]}),
        ),
        (
            "port",
            json!({"controlName": "Host Ports", "images": ["*"], "restrictedField": "spec.containers[*].ports[*].hostPort", "values": ["80"]}),
        ),
        ("volume", json!({"controlName": "Volume Types", "restrictedField": "spec.volumes[*].nfs", "values": ["*"]})),
        ("namespaces", json!({"controlName": "Host Namespaces"})),
        ("pod-level", json!({"controlName": "Running as Non-root"})),
        ("container-level", json!({"controlName": "Seccomp", "images": ["*"]})),
    ];
    let policies = stream(
        exclusions.map(|(name, exclusion)| policy(name, json!({"level": "restricted", "exclude": [exclusion]}))),
    );
    let objects = stream(departures().into_iter().map(pod));
    let verdicts = Case { policies: &policies, objects: &objects, flags: &[] }.agreed_verdicts();
    for expected in [
        "whole-control sys-admin pass",
        "other-image chown fail",
        "some-values chown pass",
        "some-values sys-admin fail",
        "port host-port pass",
    ] {
        assert!(verdicts.iter().any(|verdict| verdict == expected), "{expected}");
    }
}

#[test]
fn an_exception_skips_a_pod_only_if_it_covers_every_violation() {
    let exception = json!({"apiVersion": "kyverno.io/v2", "kind": "PolicyException", "metadata": {"name": "network"}, "spec": {
        "exceptions": [{"policyName": "standard", "ruleNames": ["standard"]}],
        "match": {"any": [{"resources": {"kinds": ["Pod"]}}]},
        "podSecurity": [{"controlName": "Host Namespaces"}],
    }});
    let objects = stream(
        departures().into_iter().filter(|(name, _)| ["none", "host-network", "host-path"].contains(name)).map(pod),
    );
    let policies = stream([policy("standard", json!({"level": "baseline"}))]);
    assert_eq!(
        Case { policies: &policies, objects: &objects, flags: &[("--exception", &exception.to_string())] }
            .agreed_verdicts(),
        ["standard host-network skip", "standard host-path fail", "standard none pass"]
    );
}
