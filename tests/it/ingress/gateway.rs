use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::site::{ALB, Edit, Site, backend, ingress, items};
use crate::support::{Terminal, shared, until};

const OPT_IN: &str = "kubeapps-tui/gateway";

/// A site with the Gateway `edge`, whose listeners are `http` and `https`.
fn site() -> Site {
    let site = Site::new();
    site.apply(&[json!({
        "apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway", "metadata": {"name": "edge"},
        "spec": {"gatewayClassName": "edge", "listeners": [
            {"name": "http", "protocol": "HTTP", "port": 80},
            {"name": "https", "protocol": "HTTPS", "port": 443, "tls": {"certificateRefs": [{"name": "edge"}]}},
        ]},
    })]);
    set_status(&site, "gateway/edge", json!({"addresses": [{"value": "192.0.2.7"}]}));
    site
}

fn set_status(site: &Site, object: &str, status: Value) {
    site.kubectl(&[
        "patch",
        object,
        "--subresource=status",
        "--type=merge",
        "-p",
        &json!({"status": status}).to_string(),
    ]);
}

fn opted(name: &str, rules: &[&str]) -> Value {
    ingress(name, rules).annotate(OPT_IN, "edge")
}

/// It has one annotation of the AWS controller.
fn balanced(name: &str, rules: &[&str], setting: &str, value: &str) -> Value {
    opted(name, rules).class(ALB).annotate(&format!("alb.ingress.kubernetes.io/{setting}"), value)
}

fn runnable(site: &Site) -> String {
    format!("ingress-gateway:{}/edge", site.namespace)
}

fn start(site: &Site) -> Terminal {
    site.launch(&["--view", "runners", "--run", &runnable(site)]).terminal()
}

fn stop(mut terminal: Terminal) {
    terminal.signal(Signal::SIGTERM);
    terminal.wait_exit();
}

fn get(site: &Site, what: &str) -> Value {
    shared().get(&["-n", &site.namespace, what])
}

fn wait_for_routes(site: &Site, count: usize) -> Vec<Value> {
    let routes = || items(&get(site, "httproutes")["items"]).to_vec();
    until(&format!("there are {count} routes"), || Some(routes()).filter(|routes| routes.len() == count))
}

fn wait_for_address(site: &Site, ingress: &str, ip: Value) {
    let address = || get(site, &format!("ingress/{ingress}"))["status"]["loadBalancer"]["ingress"][0]["ip"].clone();
    until(&format!("the address of {ingress} is {ip}"), || address() == ip);
}

#[test]
fn routes_follow_their_ingress_through_change_drift_and_deletion() {
    let site = site();
    site.apply(&[opted("shop", &["a.test/ Prefix web:http", "b.test/"]), ingress("unasked", &["c.test/"])]);
    let running = start(&site);
    let routes = wait_for_routes(&site, 2);
    assert_eq!(routes[0]["spec"]["rules"][0]["backendRefs"][0]["port"], 80);
    assert_eq!(routes[0]["metadata"]["ownerReferences"][0]["name"], "shop");
    wait_for_address(&site, "shop", "192.0.2.7".into());
    assert_eq!(get(&site, "ingress/shop")["metadata"]["finalizers"], Value::Null);

    site.apply(&[opted("shop", &["a.test/ Prefix web:http"])]);
    let route = format!("httproute/{}", wait_for_routes(&site, 1)[0]["metadata"]["name"].as_str().expect("a name"));
    site.kubectl(&["patch", &route, "--type=merge", "-p", r#"{"spec": {"hostnames": ["drift.test"]}}"#]);
    until("the drift is repaired", || get(&site, &route)["spec"]["hostnames"] == json!(["a.test"]));

    site.apply(&[ingress("shop", &["a.test/"]), opted("second", &["d.test/"]), opted("third", &["e.test/"])]);
    wait_for_address(&site, "shop", Value::Null);
    wait_for_address(&site, "third", "192.0.2.7".into());
    wait_for_routes(&site, 2);
    site.kubectl(&["delete", "ingress/second"]);
    wait_for_routes(&site, 1);
    stop(running);
    site.kubectl(&["delete", "ingress/third"]);
    wait_for_routes(&site, 1);
    let _running = start(&site);
    wait_for_routes(&site, 0);
}

#[test]
fn nothing_is_written_at_rest_and_another_controllers_address_stays() {
    let site = site();
    site.apply(&[opted("ours", &["a.test/"]), opted("theirs", &["b.test/"])]);
    set_status(&site, "ingress/theirs", json!({"loadBalancer": {"ingress": [{"ip": "192.0.2.99"}]}}));
    let running = start(&site);
    let routes = wait_for_routes(&site, 2);
    set_status(&site, "gateway/edge", json!({"addresses": [{"value": "192.0.2.8"}]}));
    wait_for_address(&site, "ours", "192.0.2.8".into());
    stop(running);

    // The journal has every write. Once the last Ingress in the queue is done, it must hold only that one's.
    site.apply(&[opted("zlast", &["c.test/"])]);
    let home = crate::support::Home::new();
    let launch = home.launch(&["--run", &runnable(&site), "-n", &site.namespace]).kubeconfig(shared().kubeconfig());
    let running = launch.terminal();
    wait_for_address(&site, "zlast", "192.0.2.8".into());
    let after = wait_for_routes(&site, 3);
    stop(running);
    assert_eq!(after[..2], routes);
    let journal = std::fs::read_dir(home.path().join(".local/state/kubeapps-tui/journal")).expect("a journal");
    let journal: String = journal.flatten().filter_map(|file| std::fs::read_to_string(file.path()).ok()).collect();
    assert!(journal.contains("zlast") && !journal.contains("ours") && !journal.contains("theirs"), "{journal}");
    wait_for_address(&site, "theirs", "192.0.2.99".into());
}

#[test]
fn redirects_rewrites_and_canaries_are_translated() {
    let site = site();
    let many = Vec::from_iter((0..17).map(|n| format!("many.test/{n}")));
    site.apply(&[
        opted("a-strip", &["a.test/api(/|$)(.*) ImplementationSpecific"]).nginx("rewrite-target", "/v2/$2"),
        opted("b-moved", &["b.test/"]).nginx("permanent-redirect", "https://new.test$request_uri"),
        opted("c-main", &["c.test/"]),
        ingress("c-canary", &["c.test/ Prefix next:80"])
            .nginx("canary", "true")
            .nginx("canary-weight", "20")
            .nginx("canary-by-header", "X-Next"),
        opted("d-secure", &["d.test/x Exact"]).tls("d.test", "cert").spec("defaultBackend", backend("web:80")),
        opted("e-many", &Vec::from_iter(many.iter().map(String::as_str))),
    ]);
    let _running = start(&site);
    let routes = wait_for_routes(&site, 7);
    let rules = |at: usize| &routes[at]["spec"]["rules"];
    assert_eq!(rules(0)[0]["matches"], json!([{"path": {"type": "PathPrefix", "value": "/api"}}]));
    assert_eq!(rules(0)[0]["filters"][0]["urlRewrite"]["path"]["replacePrefixMatch"], "/v2");
    assert_eq!(
        rules(1)[0]["filters"][0]["requestRedirect"],
        json!({"scheme": "https", "hostname": "new.test", "statusCode": 301})
    );
    assert_eq!(rules(2)[0]["matches"][0]["headers"], json!([{"type": "Exact", "name": "X-Next", "value": "always"}]));
    let weights = Vec::from_iter(items(&rules(2)[2]["backendRefs"]).iter().map(|it| json!([it["name"], it["weight"]])));
    assert_eq!(weights, [json!(["web", 80]), json!(["next", 20])]);
    for route in &routes[3..5] {
        let (listener, rules) = (&route["spec"]["parentRefs"][0]["sectionName"], items(&route["spec"]["rules"]));
        assert_eq!(rules.len(), 2);
        assert!(rules.iter().all(|rule| rule["backendRefs"].is_array() == (listener == "https")), "{route}");
    }
    assert_eq!(items(rules(5)).len() + items(rules(6)).len(), 17);

    site.kubectl(&["delete", "ingress/c-canary"]);
    until("the canary's share is gone", || !get(&site, "httproutes").to_string().contains("next"));
}

#[test]
fn access_control_takes_routes_away_and_what_is_lost_is_named() {
    let site = site();
    site.apply(&[
        opted("lossy", &["a.test/"]).nginx("proxy-body-size", "8m"),
        opted("admin", &["b.test/"]),
        opted("open", &["c.test/"]),
    ]);
    let _running = start(&site);
    wait_for_routes(&site, 3);
    site.apply(&[
        opted("admin", &["b.test/"]).nginx("whitelist-source-range", "192.0.2.0/24"),
        ingress("private", &["c.test/private"]).nginx("auth-type", "basic"),
    ]);
    assert_eq!(wait_for_routes(&site, 1)[0]["spec"]["hostnames"], json!(["a.test"]));
    let named = ["proxy-body-size", "whitelist-source-range", "c.test/private"];
    until("Events name all three", || named.iter().all(|name| get(&site, "events").to_string().contains(name)));
    let codes = site.codes(&[]);
    assert_eq!(
        ["lossy", "admin", "open"].map(|name| &codes[name]),
        ["gateway-untranslated", "gateway-blocked", "gateway-blocked"]
    );
}

#[test]
fn protection_of_a_whole_host_or_under_a_wildcard_blocks_too() {
    let site = site();
    site.apply(&[
        ingress("certificates", &["a.test/a Prefix other:80"]).nginx("auth-tls-secret", "ca"),
        opted("beside", &["a.test/b"]),
        ingress("private", &["a.w.test/private"]).nginx("auth-type", "basic"),
        opted("wild", &["*.w.test/"]),
        opted("router", &["b.test/"]).annotate("haproxy.router.openshift.io/ip_allowlist", "192.0.2.0/24"),
        opted("apart", &["c.test/"]),
        ingress("astray", &["d.test/"]).annotate(OPT_IN, "absent"),
    ]);
    let codes = site.codes(&[]);
    assert_eq!(
        ["beside", "wild", "router", "apart", "astray"].map(|name| &codes[name]),
        ["gateway-blocked", "gateway-blocked", "gateway-blocked", "", "gateway-unattached"]
    );
}

#[test]
fn an_ingress_gets_its_routes_when_the_protection_that_blocked_it_goes() {
    let site = site();
    let guard = ingress("certificates", &["a.test/a Prefix other:80"]).nginx("auth-tls-secret", "ca");
    site.apply(&[guard, opted("apart", &["c.test/"])]);
    let _running = start(&site);
    wait_for_routes(&site, 1);
    site.apply(&[opted("beside", &["a.test/b"])]);
    until("an Event says that it is blocked", || get(&site, "events").to_string().contains("MigrationBlocked"));
    site.kubectl(&["delete", "ingress", "certificates"]);
    wait_for_routes(&site, 2);
}

#[test]
fn a_path_that_is_left_out_blocks_if_another_rule_would_get_its_requests() {
    let site = site();
    let denied = "a.test/admin* ImplementationSpecific deny:use-annotation";
    site.apply(&[
        balanced("falls", &[denied, "a.test/* ImplementationSpecific"], "actions.deny", "{}"),
        opted("apart", &["b.test/admin* ImplementationSpecific", "b.test/shop"]).class(ALB),
    ]);
    let codes = site.codes(&[]);
    assert_eq!(["falls", "apart"].map(|name| &codes[name]), ["gateway-blocked", "gateway-untranslated"]);
}

#[test]
fn protection_of_a_load_balancer_blocks_its_whole_group() {
    let site = site();
    let ranges = "alb.ingress.kubernetes.io/inbound-cidrs";
    site.apply(&[
        balanced("guard", &["a.test/"], "group.name", "closed").annotate(ranges, "192.0.2.0/24"),
        balanced("member", &["b.test/"], "group.name", "closed"),
        balanced("stranger", &["c.test/"], "group.name", "open"),
        balanced("internal", &["d.test/"], "scheme", "internal"),
        balanced("public", &["e.test/"], "auth-type", "none"),
    ]);
    let codes = site.codes(&[]);
    assert_eq!(
        ["member", "stranger", "internal", "public"].map(|name| &codes[name]),
        ["gateway-blocked", "gateway-untranslated", "gateway-blocked", ""]
    );
}

#[test]
fn a_redirecting_action_and_a_ban_on_http_leave_backends_on_https_only() {
    let site = site();
    let rules = ["a.test/* ImplementationSpecific ssl-redirect:use-annotation", "a.test/* ImplementationSpecific"];
    let action = r#"{"Type": "redirect", "RedirectConfig": {"Protocol": "HTTPS", "StatusCode": "HTTP_301"}}"#;
    site.apply(&[
        balanced("action", &rules, "actions.ssl-redirect", action),
        opted("ban", &["b.test/"]).annotate("kubernetes.io/ingress.allow-http", "false"),
    ]);
    let _running = start(&site);
    for route in wait_for_routes(&site, 4) {
        let (listener, rules) = (&route["spec"]["parentRefs"][0]["sectionName"], items(&route["spec"]["rules"]));
        assert!(rules.len() == 1 && rules[0]["backendRefs"].is_array() == (listener == "https"), "{route}");
    }
    let codes = site.codes(&[]);
    assert!(!codes["action"].contains("gateway"), "{codes:?}");
    assert_eq!(codes["ban"], "gateway-untranslated");
}

#[test]
fn the_console_shows_the_routes_before_it_writes_one() {
    let site = site();
    site.apply(&[opted("shop", &["a.test/"]), opted("admin", &["b.test/"]).nginx("auth-type", "basic")]);
    let terminal = site.launch(&["--view", "runners"]).terminal();
    terminal.wait_for("ingress-audit");
    terminal.send(format!("a{}\r", runnable(&site)));
    let preview = terminal.wait_for(&format!("create {}/shop-", site.namespace));
    assert!(preview.contains("auth-type controls access"), "{preview}");
    wait_for_routes(&site, 0);
}
