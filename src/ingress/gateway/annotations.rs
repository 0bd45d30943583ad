//! Sorts an Ingress's annotations into those that routes carry over, those that they lose, and those that protect.

use crate::ingress::Ingress;
use crate::ingress::conventions::{ALB, NGINX};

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

fn is_guard(name: &str, value: &str) -> bool {
    // `ssl-policy` chooses ciphers.
    GUARD_WORDS.iter().any(|word| name.contains(word)) && name != "ssl-policy" && !["", "false"].contains(&value)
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
    let lost =
        settings(ingress).filter(move |(domain, name, value)| !is_kept(*domain, *name) && !is_guard(name, value));
    lost.map(|(domain, name, _)| format!("{domain}/{name}"))
}
