use serde_json::{Value, json};

use super::site::{Edit, Site, TRAEFIK, backend, ingress, items};

/// The winner's Service.
fn winner(site: &Site, url: &str) -> Value {
    site.json(&["route", url])["service"].clone()
}

#[test]
fn the_closest_host_wins_then_the_longest_path_then_exact() {
    let site = Site::new();
    site.apply(&[
        ingress("shop", &["a.x.test/ Prefix root:80", "a.x.test/aaa/ Prefix long:80", "a.x.test/aaa Exact exact:http"]),
        ingress("wild", &["*.x.test/aaa/bbb Prefix wild:80"]),
        ingress("fallback", &["d.test/only"]).spec("defaultBackend", backend("default:80")),
        ingress("unserved", &["a.x.test/aaa/bbb Prefix unserved:80"]).class("absent"),
    ]);
    for (url, service) in [
        ("https://A.x.test.:8443/aaa?q=1", "exact"),
        ("a.x.test/aaa/", "long"),
        ("a.x.test/aaa/bbb", "long"),
        ("a.x.test/aaab", "root"),
        ("a.x.test/AAA", "root"),
        ("b.x.test/aaa/bbb/c", "wild"),
        ("c.b.x.test/aaa/bbb", "default"),
        ("d.test/other", "default"),
    ] {
        assert_eq!(winner(&site, url), service, "{url}");
    }
    let answer = site.json(&["route", "a.x.test/aaa"]);
    assert_eq!((&answer["ingress"], &answer["port"]), (&json!(format!("{}/shop", site.namespace)), &json!("http")));
    let reasons = Vec::from_iter(items(&answer["losers"]).iter().map(|loser| &loser["reason"]));
    assert_eq!(reasons[..3], ["Exact goes before a prefix", "a longer path matches", "a rule matches"]);
}

#[test]
fn what_depends_on_the_controller_is_said() {
    let site = Site::new();
    site.apply(&[
        ingress("main", &["a.test/api Exact main:80"]),
        ingress("canary", &["a.test/api Exact new:80"]).nginx("canary", "true").nginx("canary-weight", "10"),
        ingress("rewriter", &["a.test/old"]).nginx("rewrite-target", "/"),
        ingress("elsewhere", &["a.test/ Prefix other:80"]).class(TRAEFIK),
    ]);
    let answer = site.json(&["route", "a.test/APIs"]);
    assert_eq!(answer["service"], "main");
    for said in ["case-insensitive", "10 in 100", "Class site-traefik has an answer too", "another namespace"] {
        assert!(answer["notes"].to_string().contains(said), "{said}: {answer}");
    }
    assert_eq!(site.json(&["route", "a.test/api", "--class", TRAEFIK])["service"], "other");
    assert_eq!(site.json(&["route", "nowhere.test"])["ingress"], Value::Null);
    assert_eq!(site.launch(&["route", "ftp://a.test"]).run().code(), 2);
}

#[test]
fn traefiks_matcher_is_followed_and_an_unevaluated_expression_is_no_miss() {
    let site = Site::new();
    site.apply(&[
        ingress("digits", &["a.test/x/[0-9]+ ImplementationSpecific digits:80"])
            .class(TRAEFIK)
            .annotate("traefik.ingress.kubernetes.io/router.pathmatcher", "PathRegexp"),
        ingress("ahead", &["b.test/(?!api).* ImplementationSpecific"]).nginx("use-regex", "true"),
    ]);
    assert_eq!(winner(&site, "a.test/x/12"), "digits");
    let answer = site.json(&["route", "b.test/home"]);
    assert!(answer["notes"].to_string().contains("could not be evaluated"), "{answer}");
}
