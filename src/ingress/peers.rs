//! The Ingresses in view and their classes, indexed by what they claim and use.

use std::sync::OnceLock;

use super::class::{Class, Flavor, INGRESS_CLASS};
use super::model::{Claim, PathType};
use super::{Ingress, gateway};
use crate::cluster::{Cluster, Index, Key, Scope, Watch, kinds};

/// How many Ingresses with one host and path are compared with each other. It keeps a crowd from costing its square.
const MOST_COMPARED: usize = 64;

/// What an Ingress can be found by.
#[derive(Clone, Copy)]
pub(super) enum Term<'a> {
    /// A host and the stem of a path. A default backend counts as a claim on its hosts' `/`.
    Claim(&'a str, &'a str),
    /// A host whose paths it leaves as they are.
    Plain(&'a str),
    /// A host whose paths it turns into regular expressions.
    Regex(&'a str),
    /// A host on which it controls access. The empty one finds all that control any.
    Guarded(&'a str),
    /// A host that it takes to a Gateway. The empty one also finds those with a wildcard or without rules.
    Migrating(&'a str),
    /// A group whose load balancer it protects.
    GuardedGroup(&'a str),
    /// A group from which it goes to a Gateway.
    MigratingGroup(&'a str),
    OptedIn,
    DefaultBackend,
    Service(&'a str, &'a str),
    Secret(&'a str, &'a str),
}

impl Term<'_> {
    fn text(self) -> String {
        match self {
            Self::Claim(host, stem) => ["c", host, " ", stem.trim_end_matches('/')].concat(),
            Self::Plain(host) => ["p", host].concat(),
            Self::Regex(host) => ["r", host].concat(),
            Self::Guarded(host) => ["g", host].concat(),
            Self::Migrating(host) => ["m", host].concat(),
            Self::GuardedGroup(group) => ["G", group].concat(),
            Self::MigratingGroup(group) => ["M", group].concat(),
            Self::OptedIn => "o".into(),
            Self::DefaultBackend => "d".into(),
            Self::Service(namespace, name) => ["s", namespace, "/", name].concat(),
            Self::Secret(namespace, name) => ["t", namespace, "/", name].concat(),
        }
    }
}

fn terms(ingress: &Ingress) -> Vec<String> {
    let (namespace, has_default) = (&ingress.metadata.namespace, ingress.spec.default_backend.is_some());
    let (guarded, opted_in) = (gateway::is_guarded(ingress), ingress.annotation(gateway::OPT_IN).is_some());
    let mut terms = Vec::from_iter(ingress.claims().map(|claim| Term::Claim(claim.host, claim.path)));
    for host in ingress.hosts() {
        terms.push(if ingress.forces_regex(host).is_some() { Term::Regex(host) } else { Term::Plain(host) });
        terms.extend(has_default.then_some(Term::Claim(host, "")));
        terms.extend(guarded.then_some(Term::Guarded(host)));
        terms.extend(opted_in.then_some(Term::Migrating(host)));
    }
    let is_wide = ingress.spec.rules.is_empty() || ingress.spec.rules.iter().any(|rule| rule.host.starts_with('*'));
    terms.extend(guarded.then_some(Term::Guarded("")));
    terms.extend((opted_in && is_wide).then_some(Term::Migrating("")));
    if let Some(group) = ingress.group() {
        terms.extend(gateway::group_guard(ingress).map(|_| Term::GuardedGroup(group)));
        terms.extend(opted_in.then_some(Term::MigratingGroup(group)));
    }
    terms.extend(opted_in.then_some(Term::OptedIn));
    terms.extend(has_default.then_some(Term::DefaultBackend));
    let services = ingress.backends().filter_map(|(backend, _)| backend.service.as_ref());
    terms.extend(services.map(|service| Term::Service(namespace, &service.name)));
    terms.extend(ingress.spec.tls.iter().map(|tls| Term::Secret(namespace, &tls.secret_name)));
    let mut terms: Vec<_> = terms.into_iter().map(Term::text).collect();
    terms.dedup();
    terms
}

pub(crate) struct Peers {
    pub(crate) scope: Scope,
    pub(crate) ingresses: Watch,
    pub(crate) classes: Watch,
    /// Made on first use, so that it never slows the first list down.
    index: OnceLock<Index>,
}

impl Peers {
    pub(super) fn open(cluster: &Cluster, scope: &Scope) -> Self {
        Self {
            scope: scope.clone(),
            ingresses: cluster.watch(&kinds::INGRESS, scope),
            classes: cluster.watch(&INGRESS_CLASS, scope),
            index: OnceLock::new(),
        }
    }

    pub(crate) fn class_of(&self, ingress: &Ingress) -> Class {
        Class::of(ingress, &self.classes)
    }

    pub(crate) fn get(&self, key: &Key) -> Option<Ingress> {
        self.ingresses.get(key)?.parse().ok()
    }

    pub(super) fn keys(&self, term: Term) -> Vec<Key> {
        let make = || self.ingresses.index(|object| object.parse().map(|it| terms(&it)).unwrap_or_default());
        self.index.get_or_init(make).keys(&term.text())
    }

    /// The Ingresses that name a Service, and those whose routes lead to it through a canary.
    pub(crate) fn users_of_service(&self, service: &Key) -> Vec<Key> {
        let users = self.keys(Term::Service(service.namespace(), service.name()));
        users.iter().flat_map(|user| self.migrating_with(user)).chain(users.iter().cloned()).collect()
    }

    pub(crate) fn users_of_secret(&self, secret: &Key) -> Vec<Key> {
        self.keys(Term::Secret(secret.namespace(), secret.name()))
    }

    /// The other Ingresses of a class that have this term.
    pub(super) fn others(&self, ingress: &Ingress, class: &Class, term: Term) -> impl Iterator<Item = Ingress> {
        let Ingress { metadata, .. } = ingress;
        let is_other = move |key: &Key| (key.namespace(), key.name()) != (&metadata.namespace, &metadata.name);
        let others = self.keys(term).into_iter().filter(is_other).filter_map(|key| self.get(&key));
        others.filter(|other| self.class_of(other).name == class.name)
    }

    /// The other Ingresses of a class that make the same claim.
    pub(super) fn sharing(&self, ingress: &Ingress, class: &Class, claim: &Claim) -> Vec<Ingress> {
        let others = self.others(ingress, class, Term::Claim(claim.host, claim.path)).take(MOST_COMPARED);
        others.filter(|other| other.claims().any(|theirs| theirs.is_same(claim))).collect()
    }

    /// Whether another Ingress of the class takes every request to this host that no longer path takes.
    pub(super) fn has_root(&self, ingress: &Ingress, class: &Class, host: &str) -> bool {
        let root = |claim: Claim| claim.host == host && claim.path_type != PathType::Exact && claim.is_whole_host();
        self.others(ingress, class, Term::Claim(host, "")).any(|other| other.claims().any(root))
    }

    /// The Ingress, and its annotation, by which ingress-nginx reads this one's paths on a host as expressions.
    pub(crate) fn regex_cause(&self, ingress: &Ingress, class: &Class, host: &str) -> Option<(Key, &'static str)> {
        let cause = |ingress: &Ingress| ingress.forces_regex(host).map(|annotation| (ingress.key(), annotation));
        let others = || self.others(ingress, class, Term::Regex(host)).find_map(|other| cause(&other));
        (class.flavor == Flavor::Nginx).then(|| cause(ingress).or_else(others))?
    }

    /// If this is a canary, the Ingresses whose routes may hold its backends.
    fn migrating_with(&self, key: &Key) -> Vec<Key> {
        let canary = self.get(key).filter(|ingress| ingress.is_canary(Flavor::Nginx));
        let hosts = canary.iter().flat_map(Ingress::hosts);
        hosts.flat_map(|host| self.keys(Term::Migrating(host))).collect()
    }

    /// The Ingresses whose findings or routes may depend on this one.
    pub(crate) fn neighbours(&self, ingress: &Ingress) -> Vec<Key> {
        let mut terms = Vec::from_iter(ingress.claims().map(|claim| Term::Claim(claim.host, claim.path)));
        for host in ingress.hosts() {
            terms.extend(ingress.forces_regex(host).map(|_| Term::Plain(host)));
            terms.extend(gateway::is_guarded(ingress).then_some(Term::Migrating(host)));
        }
        terms.extend(gateway::is_guarded(ingress).then_some(Term::Migrating("")));
        terms.extend(gateway::group_guard(ingress).and(ingress.group()).map(Term::MigratingGroup));
        terms.into_iter().flat_map(|term| self.keys(term)).collect()
    }
}
