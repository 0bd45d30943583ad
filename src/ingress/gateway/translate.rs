//! One Ingress as HTTPRoutes, with all that is lost on the way.

use k8s_openapi::api::core::v1::Service;

use super::annotations::ALLOW_HTTP;
use super::httproute::{BackendRef, Filter, Header, PathMatch, Rewrite, Routes, Rule, Section};
use super::listeners::Gateway;
use super::{Migration, annotation_field, annotations, filters, paths, unattached};
use crate::cluster::{Key, Lookup, Store};
use crate::findings::{Finding, Severity};
use crate::ingress::checks::{GATEWAY_BLOCKED, GATEWAY_UNTRANSLATED};
use crate::ingress::class::Flavor;
use crate::ingress::conventions::{ALB, NGINX, precedence};
use crate::ingress::model::{Claim, PathType};
use crate::ingress::peers::Term;
use crate::ingress::rules::not_checked;
use crate::ingress::{Backend, Class, Ingress, Peers, host};
use crate::manifest::FieldPath;

pub(super) struct Translator<'a> {
    ingress: &'a Ingress,
    class: Class,
    peers: &'a Peers,
    services: &'a Store,
    key: &'a Key,
    /// Without it, listeners are taken to be on ports 80 and 443.
    gateway: Option<Gateway>,
    gaps: Vec<Finding>,
    /// The positions of the claims that got no rule.
    dropped: Vec<(usize, usize)>,
}

fn block(message: String) -> Finding {
    GATEWAY_BLOCKED.finding(Severity::Failing, message + ", so it gets no route")
}

/// An Ingress without rules gets a route for every host.
fn route_hosts(ingress: &Ingress) -> Vec<&str> {
    Some(ingress.hosts()).filter(|hosts| !hosts.is_empty()).unwrap_or_else(|| vec![""])
}

/// Whether a route for `pattern` gets the requests to `host` that no closer route takes.
fn takes(pattern: &str, host: &str) -> bool {
    pattern.is_empty() || pattern == host || pattern.strip_prefix('*').is_some_and(|end| host.ends_with(end))
}

impl<'a> Translator<'a> {
    pub(super) fn new(
        ingress: &'a Ingress,
        peers: &'a Peers,
        services: &'a Store,
        key: &'a Key,
        gateway: Option<Gateway>,
    ) -> Self {
        Self {
            ingress,
            class: peers.class_of(ingress),
            peers,
            services,
            key,
            gateway,
            gaps: Vec::new(),
            dropped: Vec::new(),
        }
    }

    pub(super) fn run(mut self) -> Migration {
        let ingress = self.ingress;
        let blocks = self.blocks();
        if !blocks.is_empty() {
            return Migration { routes: Vec::new(), gaps: blocks };
        }
        if ingress.is_canary(self.class.flavor) {
            let message = "a canary has no route of its own; its backends join those of its main Ingress";
            return Migration { routes: Vec::new(), gaps: vec![GATEWAY_UNTRANSLATED.finding(Severity::Info, message)] };
        }
        for name in annotations::lost(ingress) {
            self.lose(format!("{name} is not translated"), annotation_field(&name));
        }
        let routes: Vec<_> = route_hosts(ingress).into_iter().flat_map(|host| self.routes(host)).collect();
        let strays = self.strays(&routes);
        if !strays.is_empty() {
            return Migration { routes: Vec::new(), gaps: strays };
        }
        Migration { routes: routes.iter().flat_map(|it| it.objects(ingress, self.key)).collect(), gaps: self.gaps }
    }

    fn add(&mut self, gap: Finding) {
        if self.gaps.iter().all(|known| known.message != gap.message) {
            self.gaps.push(gap);
        }
    }

    fn lose(&mut self, message: String, field: FieldPath) {
        self.add(GATEWAY_UNTRANSLATED.finding(Severity::Warning, message).at(field));
    }

    /// Its own access controls, and those of another Ingress that its routes would lead around.
    fn blocks(&self) -> Vec<Finding> {
        let own = annotations::guards(self.ingress).into_iter();
        let mut blocks: Vec<_> = own
            .map(|name| block(format!("{name} controls access and has no equal")).at(annotation_field(&name)))
            .collect();
        if blocks.is_empty() {
            blocks.extend(self.group_block());
        }
        let reads_nginx = matches!(self.class.flavor, Flavor::Nginx | Flavor::Other);
        for host in route_hosts(self.ingress) {
            let term = Term::Guarded(if host.starts_with('*') { "" } else { host });
            let others = self.peers.others(self.ingress, &self.class, term);
            for other in others.filter(|other| !other.is_canary(self.class.flavor)) {
                if let Some(name) = annotations::host_guard(&other)
                    && reads_nginx
                    && other.hosts().contains(&host)
                {
                    blocks.push(block(format!("{name} on {} controls access to their whole host", other.key())));
                    continue;
                }
                let exposed = other.claims().find(|theirs| takes(host, theirs.host) && self.reaches(&other, theirs));
                blocks
                    .extend(exposed.map(|path| block(format!("it would open {path}, which {} protects", other.key()))));
            }
        }
        blocks
    }

    /// A group's name is the cluster's, so its members may be of any class.
    fn group_block(&self) -> Option<Finding> {
        let (group, own) = (self.ingress.group()?, self.ingress.key());
        let key = self.peers.keys(Term::GuardedGroup(group)).into_iter().find(|key| *key != own)?;
        let other = self.peers.get(&key)?;
        let name = annotations::group_guard(&other)?;
        Some(block(format!("{name} on {key} controls access to their whole group {group}")))
    }

    /// The paths that were left out, and whose requests another of its rules would get.
    fn strays(&self, routes: &[Routes<'_>]) -> Vec<Finding> {
        let mut strays = Vec::new();
        for claim in self.ingress.claims().filter(|claim| self.dropped.contains(&claim.at)) {
            let mut rules = routes.iter().filter(|it| takes(it.host, claim.host)).flat_map(|it| &it.rules);
            if rules.any(|rule| paths::inherits(&rule.matches[0].path, &claim, self.class.flavor)) {
                let message = format!("{claim} cannot be translated, and another rule would get its requests");
                strays.push(block(message).at(claim.field()));
            }
        }
        strays
    }

    /// Whether this Ingress would take another's requests to the same Service, once that other is out of the way.
    fn reaches(&self, other: &Ingress, theirs: &Claim) -> bool {
        let service =
            |ingress: &Ingress, backend: &Backend| backend.service.as_ref().map(|it| ingress.beside(&it.name));
        let covers = |ours: Claim| {
            let literal =
                ours.stem().split(['(', '*', '[', '?']).next().unwrap_or_default().trim_end_matches(['/', '.']);
            let below = theirs.path.strip_prefix(literal).is_some_and(|rest| !rest.starts_with(char::is_alphanumeric));
            takes(ours.host, theirs.host)
                && if ours.path_type == PathType::Exact { ours.path == theirs.path } else { below }
        };
        let mut backends = self.ingress.backends();
        backends.any(|(ours, claim)| {
            service(self.ingress, ours) == service(other, theirs.backend) && claim.is_none_or(covers)
        })
    }

    fn rules(&mut self, host: &str) -> Vec<Rule> {
        let ingress = self.ingress;
        let claims =
            || ingress.claims().filter(|claim| claim.host == host && !annotations::demands_https(ingress, claim));
        let mut rules: Vec<_> = claims().flat_map(|claim| self.rules_of(&claim)).collect();
        let root = || PathMatch::PathPrefix("/".into());
        let has_root = rules.iter().any(|rule| rule.matches[0].path == root());
        if let Some(backend) = &ingress.spec.default_backend
            && !has_root
            && !self.peers.has_root(ingress, &self.class, host)
        {
            let backend = self.backend(ingress, backend, &FieldPath::parse("spec.defaultBackend"));
            rules.push(Rule::new(root(), Vec::new(), Vec::from_iter(backend)));
        }
        if let Some(path) = ingress.setting(NGINX, "app-root").filter(|path| path.starts_with('/')) {
            rules.insert(0, Rule::redirecting(PathMatch::Exact("/".into()), filters::to_path(path)));
        }
        rules
    }

    /// The host's rules on the listeners that should serve them, and a redirect on those that should not.
    fn routes(&mut self, host: &'a str) -> Vec<Routes<'a>> {
        let (ingress, key, rules) = (self.ingress, self.key, self.rules(host));
        let name = if host.is_empty() { "every host" } else { host };
        if host.starts_with('*') {
            let message = format!("on a Gateway, {host} also matches names with further labels");
            self.add(GATEWAY_UNTRANSLATED.finding(Severity::Info, message));
        }
        let (secure, plain) = match &self.gateway {
            None => (vec![Section::Port(443)], vec![Section::Port(80)]),
            Some(gateway) => {
                let listeners = gateway.listeners(key, &ingress.metadata.namespace, host);
                let those = |secure| listeners.iter().filter(move |listener| listener.is_secure() == secure);
                [true, false].map(|secure| those(secure).map(|it| Section::Named(it.name.clone())).collect()).into()
            }
        };
        let has_tls = ingress.spec.tls.iter().any(|tls| tls.hosts.iter().any(|listed| host::admits(listed, host)));
        let refuses_http = ingress.annotation(ALLOW_HTTP).is_some_and(|it| it.eq_ignore_ascii_case("false"));
        if refuses_http {
            self.lose(format!("{ALLOW_HTTP} becomes a redirect to HTTPS"), annotation_field(ALLOW_HTTP));
        }
        let demanded = refuses_http
            || ingress.claims().any(|claim| takes(claim.host, host) && annotations::demands_https(ingress, &claim))
            || ingress.nginx_switch("force-ssl-redirect") == Some(true)
            || has_tls && ingress.nginx_switch("ssl-redirect") == Some(true)
            || ingress.setting(ALB, "ssl-redirect").is_some();
        let customary = has_tls && self.class.flavor == Flavor::Nginx && ingress.nginx_switch("ssl-redirect").is_none();
        if secure.is_empty() && plain.is_empty() {
            let namespace = &ingress.metadata.namespace;
            self.add(unattached(format!("no listener of Gateway {key} admits {name} from namespace {namespace}")));
        } else if secure.is_empty() && (has_tls || demanded) {
            let outcome = if demanded { "it only redirects" } else { "it is served without TLS" };
            self.add(unattached(format!("Gateway {key} has no HTTPS listener for {name}, so {outcome}")));
        }
        if !(demanded || customary && !secure.is_empty()) {
            return vec![Routes { host, suffix: "", sections: vec![Section::Every], rules }];
        }
        // Only its own paths are redirected, since other Ingresses may serve the host's others as they are.
        let unconditional = rules.iter().map(|rule| &rule.matches[0]).filter(|it| it.headers.is_empty());
        let redirects = unconditional.map(|it| Rule::redirecting(it.path.clone(), filters::to_https())).collect();
        let both = [
            Routes { host, suffix: "", sections: secure, rules },
            Routes { host, suffix: "-redirect", sections: plain, rules: redirects },
        ];
        both.into_iter().filter(|routes| !routes.sections.is_empty()).collect()
    }

    fn rules_of(&mut self, claim: &Claim) -> Vec<Rule> {
        let (ingress, flavor) = (self.ingress, self.class.flavor);
        let reads_nginx = matches!(flavor, Flavor::Nginx | Flavor::Other);
        let target = ingress.setting(NGINX, "rewrite-target").filter(|_| reads_nginx);
        let is_regex = reads_nginx && ingress.forces_regex(claim.host).is_some();
        let (path, rewrite) = match paths::translate(claim, flavor, is_regex, target) {
            Ok(translated) => translated,
            Err(reason) => {
                self.lose(format!("{claim} is left out: {reason}"), claim.field());
                self.dropped.push(claim.at);
                return Vec::new();
            }
        };
        if let Some(target) = ingress.redirect(flavor) {
            let code = filters::asked_code(ingress);
            let Some(redirect) = filters::redirect(target, code) else {
                self.lose(format!("{claim} answers 500: a route cannot redirect to {target}"), claim.field());
                return vec![Rule::new(path, Vec::new(), Vec::new())];
            };
            if redirect.status_code != code {
                self.lose(format!("the redirect's code {code} becomes {}", redirect.status_code), claim.field());
            }
            return vec![Rule::redirecting(path, redirect)];
        }
        let filters = Vec::from_iter(rewrite.map(|path| Filter::Rewrite { url_rewrite: Rewrite { path } }));
        let main = Rule::new(path, filters, Vec::from_iter(self.backend(ingress, claim.backend, &claim.field())));
        self.with_canary(claim, main)
    }

    /// A header overrides the weights, as it does in ingress-nginx.
    fn with_canary(&mut self, claim: &Claim, main: Rule) -> Vec<Rule> {
        let (flavor, field) = (self.class.flavor, claim.field());
        let canaries =
            self.peers.sharing(self.ingress, &self.class, claim).into_iter().filter(|it| it.is_canary(flavor));
        let Some(canary) = canaries.min_by(|a, b| precedence(flavor, a, b)) else { return vec![main] };
        let key = canary.key();
        let obstacle = match annotations::guards(&canary).first() {
            Some(guard) => Some(format!("its {guard} controls access")),
            None => (key.namespace() != self.ingress.metadata.namespace).then(|| "it is in another namespace".into()),
        };
        if let Some(obstacle) = obstacle {
            self.lose(format!("the canary {key} is left out: {obstacle}"), field);
            return vec![main];
        }
        for name in annotations::lost(&canary).filter(|name| name.contains("/canary-")) {
            self.lose(format!("{name} on the canary {key} is not translated"), field.clone());
        }
        let theirs = canary.claims().find(|theirs| theirs.is_same(claim));
        let Some(second) = theirs.and_then(|theirs| self.backend(&canary, theirs.backend, &field)) else {
            return vec![main];
        };

        let mut rules = Vec::new();
        if let Some(name) = canary.setting(NGINX, "canary-by-header") {
            let values = match canary.setting(NGINX, "canary-by-header-value") {
                Some(value) => vec![(value, vec![second.clone()])],
                None if canary.setting(NGINX, "canary-by-header-pattern").is_some() => Vec::new(),
                None => vec![("always", vec![second.clone()]), ("never", main.backend_refs.clone())],
            };
            for (value, backend_refs) in values {
                let mut rule = Rule { backend_refs, ..main.clone() };
                rule.matches[0].headers.push(Header { name: name.into(), value: value.into() });
                rules.push(rule);
            }
        }
        let (weight, total) = canary.canary_share();
        let mut weighted = main;
        if let Some(first) = weighted.backend_refs.first_mut().filter(|_| weight > 0) {
            first.weight = total - weight;
            weighted.backend_refs.push(BackendRef { weight, ..second });
        }
        rules.push(weighted);
        rules
    }

    /// A route names a port by its number only.
    fn backend(&mut self, owner: &Ingress, backend: &Backend, field: &FieldPath) -> Option<BackendRef> {
        let Some(service) = backend.service.as_ref().filter(|_| backend.action().is_none()) else {
            self.lose(format!("the backend {backend} is no Service, so its rule has none"), field.clone());
            return None;
        };
        let port = match (service.port.number, self.services.lookup(&owner.beside(&service.name))) {
            (Some(number), _) => Some(number),
            (None, Lookup::Found(found)) => {
                let ports = found.parse::<Service>().ok().and_then(|found| found.spec?.ports).unwrap_or_default();
                ports.iter().find(|port| port.name == service.port.name).map(|port| port.port)
            }
            (None, Lookup::Missing) => None,
            (None, Lookup::Unknown) => {
                self.add(not_checked("Services"));
                return None;
            }
        };
        if port.is_none() {
            self.lose(format!("the port of {backend} has no number, so its rule has no backend"), field.clone());
        }
        Some(BackendRef { group: "", name: service.name.clone(), port: port?, weight: 1 })
    }
}
