use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::site::{ALB, Edit, Site, TRAEFIK, ingress, secret, secret_from, service, slice};
use crate::support::{Home, TestCluster, shared};

const DAY: i64 = 86_400;

#[track_caller]
fn expect(others: &[Value], cases: &[(Value, &str)]) {
    let site = Site::new();
    site.apply(&Vec::from_iter(others.iter().chain(cases.iter().map(|(ingress, _)| ingress)).cloned()));
    let name = |ingress: &Value| ingress["metadata"]["name"].as_str().expect("a name").to_owned();
    let expected = BTreeMap::from_iter(cases.iter().map(|(ingress, codes)| (name(ingress), (*codes).to_owned())));
    assert_eq!(site.codes(&[]), expected);
}

#[test]
fn a_missing_class_service_port_or_endpoint_is_found_and_conventions_raise_no_alarm() {
    let external = json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "far"},
                          "spec": {"type": "ExternalName", "externalName": "far.test"}});
    let action = |name| ingress(name, &["j.test/ Prefix deny:use-annotation"]).class(ALB);
    let unclassed = ingress("annotated", &["g.test/"]).spec("ingressClassName", Value::Null);
    expect(
        &[service("down"), slice("down", false), external],
        &[
            (ingress("fine", &["a.test/", "a.test/named Prefix web:http"]), ""),
            (ingress("class", &["b.test/"]).class("absent"), "class-missing"),
            (ingress("service", &["c.test/ Prefix gone:80", "c.test/a Prefix gone:81"]), "service-missing"),
            (ingress("port", &["d.test/ Prefix web:81"]), "port-missing"),
            (ingress("endpoints", &["e.test/ Prefix down:80"]), "no-endpoints"),
            (ingress("external", &["f.test/ Prefix far:443"]), ""),
            (unclassed.annotate("kubernetes.io/ingress.class", "gce"), ""),
            (ingress("redirect", &["h.test/ Prefix gone:80"]).nginx("permanent-redirect", "https://a.test"), ""),
            (action("action").annotate("alb.ingress.kubernetes.io/actions.deny", "{}"), ""),
            (action("no-action"), "action-missing"),
        ],
    );
}

#[test]
fn only_claims_that_compete_within_a_class_are_conflicts() {
    let entry = |name, points| {
        ingress(name, &["e.test/"]).class(TRAEFIK).annotate("traefik.ingress.kubernetes.io/router.entrypoints", points)
    };
    let grouped = |name| ingress(name, &["g.test/"]).class(ALB).annotate("alb.ingress.kubernetes.io/group.name", "g");
    expect(
        &[],
        &[
            (ingress("main", &["a.test/"]), ""),
            (ingress("canary", &["a.test/"]).nginx("canary", "true"), ""),
            (ingress("lone-canary", &["h.test/"]).nginx("canary", "true"), "not-checked"),
            (ingress("other-class", &["a.test/"]).class(TRAEFIK), ""),
            (ingress("exact", &["a.test/ Exact"]), ""),
            (ingress("first", &["b.test/x"]), "conflict"),
            (ingress("no-canary", &["b.test/x/"]).nginx("canary", "false"), "conflict"),
            (ingress("twice", &["c.test/", "c.test/ Prefix web:http"]), "conflict"),
            (ingress("rewriter", &["d.test/old"]).nginx("rewrite-target", "/"), ""),
            (ingress("bystander", &["d.test/api Exact"]), "path-regex"),
            (entry("plain", "web"), ""),
            (entry("secure", "websecure"), ""),
            (ingress("balancer-1", &["f.test/"]).class(ALB), ""),
            (ingress("balancer-2", &["f.test/"]).class(ALB), ""),
            (grouped("group-1"), "conflict"),
            (grouped("group-2"), "conflict"),
        ],
    );
}

#[test]
fn certificates_are_judged_as_a_browser_would() {
    let secured =
        |name: &str, secret| ingress(name, &[&format!("{name}.x.test/")]).tls(&format!("{name}.x.test"), secret);
    let secrets = [
        secret("good", &["cn", "*.x.test"], 90 * DAY),
        secret("soon", &["cn", "*.x.test"], 5 * DAY),
        secret("old", &["cn", "*.x.test"], -DAY),
        secret_from("early", &["cn", "*.x.test"], Some(DAY), 90 * DAY),
        secret("common", &["common.x.test"], 90 * DAY),
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "junk"}, "stringData": {"tls.crt": "junk"}}),
    ];
    expect(
        &secrets,
        &[
            (secured("fine", "good"), ""),
            (secured("own", ""), ""),
            (secured("soon", "soon"), "tls-expiring"),
            (secured("old", "old"), "tls-expired"),
            (secured("early", "early"), "tls-not-yet-valid"),
            (secured("hostless", "").spec("tls", json!([{"secretName": "good"}])), ""),
            (secured("hostless.astray", "").spec("tls", json!([{"secretName": "good"}])), "tls-host-uncovered"),
            (secured("two.labels", "good"), "tls-host-uncovered"),
            (secured("common", "common"), "tls-host-uncovered"),
            (secured("junk", "junk"), "tls-unreadable"),
            (secured("gone", "gone"), "tls-secret-missing"),
            (secured("acm", "gone").class(ALB), ""),
            (
                secured("split", "").spec("tls", json!([{"hosts": ["split.x.test"]}, {"secretName": "good"}])),
                "tls-split",
            ),
        ],
    );
}

#[test]
fn what_the_user_may_not_read_is_not_checked_rather_than_missing() {
    let (site, user) = (Site::new(), shared().user("ingress"));
    site.apply(&[ingress("shop", &["a.test/ Prefix gone:80"]).class("absent").tls("a.test", "gone")]);
    shared().grant(&user, Some(&site.namespace), &["list", "watch"], &["ingresses.networking.k8s.io"]);
    assert_eq!(site.codes(&["--as", user.name()])["shop"], "not-checked not-checked not-checked");
    assert_eq!(site.codes(&[])["shop"], "class-missing service-missing tls-secret-missing");
}

#[test]
fn with_a_whole_cluster_in_view_an_unset_class_and_a_lone_canary_are_found() {
    let cluster = TestCluster::bare();
    let stray = ingress("stray", &["a.test/"]).spec("ingressClassName", Value::Null).nginx("canary", "true");
    cluster.apply_in("default", &stray.to_string());
    let output = Home::new().launch(&["get", "ingress", "-A", "-o", "json"]).kubeconfig(cluster.kubeconfig()).run();
    let rows = output.success();
    assert!(rows.contains("ingress-class-unset") && rows.contains("ingress-canary-alone"), "{rows}");
}

#[test]
fn the_manual_lists_every_finding() {
    let (source, manual) = (include_str!("../../../src/ingress/checks.rs"), include_str!("../../../docs/ingress.md"));
    let codes = Vec::from_iter(source.split("code: \"").skip(1).filter_map(|rest| rest.split('"').next()));
    assert!(!codes.is_empty());
    codes.iter().for_each(|code| assert!(manual.contains(&format!("`{code}`")), "{code}"));
}
