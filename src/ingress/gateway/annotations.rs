//! Sorts an Ingress's annotations into those that routes carry over, those that they lose, and those that protect.

use serde_json::Value;

use crate::ingress::Ingress;
use crate::ingress::conventions::{ALB, NGINX};
use crate::ingress::model::{Claim, PathType};

/// Controllers whose annotations' domain does not say `ingress`.
const OTHER_DOMAINS: [&str; 10] = [
    "nginx.org",
    "nginx.com",
    "haproxy.org",
    "haproxy.router.openshift.io",
    "konghq.com",
    "projectcontour.io",
    "k8s.apisix.apache.org",
    "higress.io",
    "zalando.org",
    "networking.gke.io",
];

/// Parts of the names of annotations that decide who gets in. A snippet, middleware or plugin may do anything.
const GUARD_WORDS: &[&str] = &[
    "auth",
    "jwt",
    "oidc",
    "policies",
    "policy",
    "satisfy",
    "mtls",
    "tls.options",
    "client-ca",
    "passthrough",
    "whitelist",
    "allowlist",
    "allow-list",
    "allowed_",
    "blacklist",
    "denylist",
    "deny-list",
    "blocklist",
    "source-range",
    "inbound-cidrs",
    "security-group",
    "conditions.",
    "modsecurity",
    "owasp",
    "waf",
    "app-protect",
    "snippet",
    "config-backend",
    "middlewares",
    "plugin",
    "filter",
    "predicate",
];

/// The starts of the AWS controller's access controls that hold for a whole load balancer.
const BALANCER_GUARDS: [&str; 5] = ["inbound-cidrs", "security-group", "waf", "scheme", "mutual-authentication"];

pub(super) const ALLOW_HTTP: &str = "kubernetes.io/ingress.allow-http";

const TRANSLATED: &[&str] = &[
    "app-root",
    "canary",
    "canary-by-header",
    "canary-by-header-value",
    "canary-weight",
    "canary-weight-total",
    "force-ssl-redirect",
    "permanent-redirect",
    "permanent-redirect-code",
    "rewrite-target",
    "ssl-redirect",
    "temporal-redirect",
    "temporal-redirect-code",
    "use-regex",
];

/// Those addressed to an Ingress controller, as domain, name and value.
fn settings(ingress: &Ingress) -> impl Iterator<Item = (&str, &str, &str)> {
    let all = ingress
        .metadata
        .annotations
        .iter()
        .filter_map(|(key, value)| key.split_once('/').map(|(domain, name)| (domain, name, value.as_str())));
    all.filter(|(domain, ..)| domain.contains("ingress") || OTHER_DOMAINS.contains(domain))
}

/// Whether it turns the AWS controller's authentication or firewall off.
fn is_off(name: &str, value: &str) -> bool {
    value == "none" && (name == "auth-type" || name.starts_with("waf"))
}

fn is_guard(name: &str, value: &str) -> bool {
    match name {
        "scheme" => value.trim() == "internal",
        // It chooses ciphers.
        "ssl-policy" => false,
        _ if is_off(name, value) => false,
        _ => GUARD_WORDS.iter().any(|word| name.contains(word)) && !["", "false"].contains(&value),
    }
}

/// One that the AWS controller applies to the load balancer, and so to every member of the Ingress's group.
pub(in crate::ingress) fn group_guard(ingress: &Ingress) -> Option<&str> {
    let is_shared = |name: &str| BALANCER_GUARDS.iter().any(|start| name.starts_with(*start));
    let found =
        settings(ingress).find(|&(domain, name, value)| domain == ALB && is_shared(name) && is_guard(name, value));
    found.map(|(_, name, _)| name)
}

/// Whether it is the AWS controller's older way to demand HTTPS: an action on every path that changes only the scheme.
pub(super) fn demands_https(ingress: &Ingress, claim: &Claim) -> bool {
    let is_whole = claim.path == "/*" || claim.path_type == PathType::Prefix && claim.is_whole_host();
    let Some(name) = claim.backend.action().filter(|_| is_whole) else { return false };
    // The controller reads the keys in either case.
    let text = ingress.setting(ALB, &format!("actions.{name}")).unwrap_or_default().to_lowercase();
    let action: Value = serde_json::from_str(&text).unwrap_or_default();
    let to = &action["redirectconfig"];
    let kept = [("host", "#{host}"), ("path", "/#{path}"), ("query", "#{query}")];
    to["protocol"] == "https" && kept.into_iter().all(|(part, same)| to[part].as_str().is_none_or(|it| it == same))
}

/// The annotations that control access. None has a form in the Gateway API's standard channel.
pub(super) fn guards(ingress: &Ingress) -> Vec<String> {
    let guards = settings(ingress).filter(|(_, name, value)| is_guard(name, value));
    guards.map(|(domain, name, _)| format!("{domain}/{name}")).collect()
}

/// One that ingress-nginx applies to the whole host, and so to other Ingresses' paths too.
pub(super) fn host_guard(ingress: &Ingress) -> Option<&'static str> {
    ["auth-tls-secret", "server-snippet"].into_iter().find(|name| ingress.setting(NGINX, name).is_some())
}

pub(in crate::ingress) fn is_guarded(ingress: &Ingress) -> bool {
    settings(ingress).any(|(_, name, value)| is_guard(name, value))
}

/// The other annotations that change what a controller does, and that routes do not carry over.
pub(super) fn lost(ingress: &Ingress) -> impl Iterator<Item = String> {
    let is_kept = |domain, name| match domain {
        NGINX => TRANSLATED.contains(&name),
        ALB => name == "ssl-redirect",
        _ => false,
    };
    // A redirect is carried over only on the Ingress's own other paths.
    let (redirects, others): (Vec<_>, Vec<_>) = ingress.claims().partition(|claim| demands_https(ingress, claim));
    let actions = redirects.iter().filter(|_| !others.is_empty()).filter_map(|claim| claim.backend.action());
    let actions: Vec<String> = actions.map(|name| format!("actions.{name}")).collect();
    let lost = settings(ingress)
        .filter(move |(domain, name, value)| !is_kept(*domain, *name) && !is_guard(name, value))
        .filter(move |&(_, name, value)| !is_off(name, value) && !actions.iter().any(|it| it.as_str() == name));
    lost.map(|(domain, name, _)| format!("{domain}/{name}"))
}
