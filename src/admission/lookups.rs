//! The objects that webhooks and requests name, each followed from the moment that it is asked for.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Notify;

use super::Labels;
use super::audit::Facts;
use super::backend::{Backend, ENDPOINT_SLICE, Port, SERVICE, SERVICE_LABEL};
use super::request::GroupVersion;
use crate::cluster::{Cluster, Feed, Freshness, Key, Kind, Lookup, ResourceType, Scope, Watch, kinds};

pub(super) const POD: Kind = Kind::namespaced("", "Pod", "pods");
pub(super) const DEPLOYMENT: Kind = Kind::namespaced("apps", "Deployment", "deployments");

/// What one watch covers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Need {
    kind: Kind,
    namespace: String,
    which: Which,
}

#[derive(Clone, PartialEq, Eq, Hash)]
enum Which {
    All,
    Named(String),
    /// By a label selector.
    Labelled(String),
}

/// It pays no heed to the namespaces in view. An answer is "not checked" until its watch has loaded.
pub(crate) struct Lookups {
    cluster: Cluster,
    wake: Arc<Notify>,
    open: HashMap<Need, Open>,
    asked: HashSet<Need>,
    incomplete: bool,
}

struct Open {
    watch: Watch,
    feed: Feed,
    freshness: Freshness,
}

#[derive(Deserialize)]
struct Stored<S> {
    spec: S,
}

impl Lookups {
    /// `wake` is rung when an answer may have changed.
    pub(crate) fn new(cluster: &Cluster, wake: &Arc<Notify>) -> Self {
        let (open, asked) = Default::default();
        Self { cluster: cluster.clone(), wake: Arc::clone(wake), open, asked, incomplete: false }
    }

    /// What `ask` makes of the answers and what it needed for that. It gives nothing while one of them is loading.
    pub(crate) fn trace<T>(&mut self, ask: impl FnOnce(&mut Self) -> T) -> (Option<T>, HashSet<Need>) {
        self.incomplete = false;
        let outcome = ask(self);
        ((!self.incomplete).then_some(outcome), std::mem::take(&mut self.asked))
    }

    /// The needs whose objects or freshness changed since the last call.
    pub(crate) fn changes(&mut self) -> HashSet<Need> {
        let changed = self.open.iter_mut().filter_map(|(need, open)| {
            let before = std::mem::replace(&mut open.freshness, open.watch.freshness());
            (!open.feed.take().is_empty() || before != open.freshness).then(|| need.clone())
        });
        changed.collect()
    }

    /// Closes the watches that are no longer needed.
    pub(crate) fn retain(&mut self, needed: impl Fn(&Need) -> bool) {
        self.open.retain(|need, _| needed(need));
    }

    fn follow(&mut self, kind: Kind, namespace: &str, which: Which) -> Watch {
        let need = Need { kind, namespace: namespace.to_owned(), which };
        let open = self.open.entry(need.clone()).or_insert_with(|| {
            let (kind, scope) = (&need.kind, Scope::namespace(namespace));
            let watch = match &need.which {
                Which::All => self.cluster.watch(kind, &scope),
                Which::Named(name) => {
                    let escaped = name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
                    self.cluster.watch_fields(kind, &scope, &format!("metadata.name={escaped}"))
                }
                Which::Labelled(selector) => self.cluster.watch_labels(kind, &scope, selector),
            };
            Open { feed: watch.feed_waking(Arc::clone(&self.wake)), watch, freshness: Freshness::Loading }
        });
        self.incomplete |= open.watch.is_loading();
        self.asked.insert(need);
        open.watch.clone()
    }

    /// A draft may leave a namespace empty, which must not be taken for "all".
    fn one(&mut self, kind: Kind, key: &Key) -> Lookup {
        match key.name().is_empty() || kind.is_namespaced() && key.namespace().is_empty() {
            true => Lookup::Missing,
            false => self.follow(kind, key.namespace(), Which::Named(key.name().to_owned())).lookup(key),
        }
    }

    pub(super) fn find_namespace(&mut self, name: &str) -> Lookup {
        self.one(kinds::NAMESPACE, &Key::new("", name))
    }

    /// The other names of a resource. A CRD's versions count even when they are no longer served.
    pub(super) fn equivalents(&mut self, resource: &ResourceType, subresource: &str) -> Vec<GroupVersion> {
        let (kind, discovery) = (resource.kind(), self.cluster.discoveries().borrow().clone());
        let shares_storage = |other: &Kind| {
            let events = |kind: &Kind| kind.plural() == "events" && matches!(kind.group(), "" | "events.k8s.io");
            (other.group(), other.plural()) == (kind.group(), kind.plural()) || events(kind) && events(other)
        };
        let served = discovery.iter().flat_map(|discovery| discovery.all()).filter(|served| {
            shares_storage(served.resource().kind())
                && (subresource.is_empty() || served.subresources().iter().any(|part| part == subresource))
        });
        let served =
            served.map(|served| GroupVersion::new(served.resource().kind().group(), served.resource().version()));
        let mut all = Vec::from_iter(served);
        let definition = Key::new("", &format!("{}.{}", kind.plural(), kind.group()));
        if !kind.is_built_in()
            && let Lookup::Found(definition) = self.one(kinds::CRD, &definition)
            && let Ok(Stored::<Definition> { spec }) = definition.parse()
        {
            let fitting =
                spec.versions.iter().filter(|at| subresource.is_empty() || at.subresources.contains_key(subresource));
            all = fitting.map(|at| GroupVersion::new(kind.group(), &at.name)).collect();
        }
        all.retain(|at| *at != GroupVersion::new(kind.group(), resource.version()));
        all
    }
}

#[derive(Deserialize)]
struct Definition {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    name: String,
    #[serde(default)]
    subresources: BTreeMap<String, serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Selecting {
    selector: Option<BTreeMap<String, String>>,
}

#[derive(Deserialize)]
struct Templated {
    template: Value,
}

impl Facts for Lookups {
    fn backend(&mut self, service: &Key, port: i32) -> Backend {
        let found = self.one(SERVICE, service);
        let own = Which::Labelled(format!("{SERVICE_LABEL}={}", service.name()));
        let slices = matches!(found, Lookup::Found(_)).then(|| self.follow(ENDPOINT_SLICE, service.namespace(), own));
        let slices = slices
            .filter(|slices| slices.freshness() == Freshness::Live && slices.is_complete_in(service.namespace()))
            .map(|slices| slices.list());
        Backend::resolve(&found, &Port::Number(port), slices.as_deref())
    }

    fn namespace(&mut self, name: &str) -> Labels {
        match self.find_namespace(name) {
            Lookup::Found(namespace) => Labels::of_namespace(name, &namespace.parse().unwrap_or_default()),
            Lookup::Missing => Labels::of_namespace(name, &Value::Null),
            Lookup::Unknown => Labels::of_unread_namespace(name),
        }
    }

    fn pod_selector(&mut self, service: &Key) -> Option<BTreeMap<String, String>> {
        let Lookup::Found(service) = self.one(SERVICE, service) else { return None };
        service.parse::<Stored<Selecting>>().ok()?.spec.selector.filter(|selector| !selector.is_empty())
    }

    fn pod(&mut self, namespace: &str, selector: &BTreeMap<String, String>) -> Option<Value> {
        let selects =
            |labels: &BTreeMap<String, String>| selector.iter().all(|(key, value)| labels.get(key) == Some(value));
        // A template is what the next pod will be made from, and is there when the pods are not.
        let deployments = self.follow(DEPLOYMENT, namespace, Which::All);
        let mut templates = deployments.list().into_iter().filter_map(|one| one.parse::<Stored<Templated>>().ok());
        if let Some(deployment) = templates.find(|one| selects(&Labels::of(&one.spec.template).known)) {
            return Some(deployment.spec.template);
        }
        if deployments.is_loading() {
            return None;
        }
        let pairs = Vec::from_iter(selector.iter().map(|(key, value)| format!("{key}={value}")));
        let pods = self.follow(POD, namespace, Which::Labelled(pairs.join(",")));
        let running = pods.list().first().and_then(|pod| pod.parse().ok());
        running.or_else(|| pods.is_complete_in(namespace).then(|| json!({"metadata": {"labels": selector}})))
    }
}
