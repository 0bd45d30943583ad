//! The `ingress-audit` runnable, which checks an Ingress again when something that it depends on changes.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use jiff::Timestamp;
use tokio::sync::Notify;

use super::peers::Term;
use super::rules::not_checked;
use super::{Ingress, Shared, World, check};
use crate::admission::backend::service_of;
use crate::cluster::{Cluster, Feed, Freshness, Key, Object, Scope, Watch};
use crate::findings::Board;
use crate::runner::{BoxError, BoxFuture, Context, Runnable};

pub(crate) const NAME: &str = "ingress-audit";

/// Ingresses checked before the runtime gets a turn.
const BATCH: usize = 200;
/// Timers stand still while a laptop sleeps, so the clock is read this often while a certificate is to expire.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// Its work count is the number of Ingresses checked.
pub(crate) struct Audit {
    pub(crate) cluster: Cluster,
    pub(crate) scope: Scope,
    pub(crate) shared: Arc<Shared>,
}

impl Runnable for Audit {
    fn run(&self, context: Context) -> BoxFuture<'_, Result<(), BoxError>> {
        async move {
            let _withdraw = Withdraw(&self.shared.board);
            self.shared.board.set_freshness(Freshness::Loading);
            context.token().run_until_cancelled(self.follow(&context)).await;
            Ok(())
        }
        .boxed()
    }
}

/// Takes the findings back however the run ends.
struct Withdraw<'a>(&'a Board);

impl Drop for Withdraw<'_> {
    fn drop(&mut self) {
        self.0.set_freshness(Freshness::Stopped);
    }
}

impl Audit {
    async fn follow(&self, context: &Context) {
        let (world, board) = (self.shared.world(&self.cluster, &self.scope), &self.shared.board);
        for watch in world.watches() {
            watch.settled().await;
        }
        let mut agenda = Agenda::new(&world);
        loop {
            agenda.gather();
            context.queue_depth(agenda.pending.len());
            if agenda.pending.is_empty() {
                if agenda.gateways.values().all(|gateways| !gateways.was_loading) {
                    board.set_freshness(Freshness::Live);
                }
                agenda.wait().await;
                continue;
            }
            for _ in 0..BATCH {
                let Some(key) = agenda.pending.pop_first() else { break };
                agenda.examine(&key, board);
                context.worked(1);
            }
            tokio::task::yield_now().await;
        }
    }
}

/// A watch, and how far it could be trusted when last asked.
struct Source {
    watch: Watch,
    feed: Feed,
    complete: Vec<bool>,
    was_loading: bool,
}

impl Source {
    fn new(watch: &Watch, wake: &Arc<Notify>) -> Self {
        let feed = watch.feed_waking(Arc::clone(wake));
        Self { watch: watch.clone(), feed, complete: Vec::new(), was_loading: true }
    }

    /// Whether "missing" has turned into "not checked" or back, as a whole or in one of these namespaces.
    fn trust_changed(&mut self, namespaces: &[&str]) -> bool {
        self.was_loading = self.watch.is_loading();
        let lanes = namespaces.iter().map(|namespace| self.watch.is_complete_in(namespace));
        let complete: Vec<_> = lanes.chain([self.watch.freshness().is_complete()]).collect();
        std::mem::replace(&mut self.complete, complete) != self.complete
    }
}

/// Which Ingresses are to be checked, and when.
struct Agenda<'a> {
    world: &'a World,
    wake: Arc<Notify>,
    /// In the order of [`World::watches`].
    sources: [Source; 5],
    /// By the name of the watch.
    gateways: HashMap<String, Source>,
    pending: BTreeSet<Key>,
    /// Objects as last seen, since what one used to refer to is affected too. The store shares their memory.
    ingresses: BTreeMap<Key, Arc<Object>>,
    slices: BTreeMap<Key, Arc<Object>>,
    expiries: BTreeMap<Key, Timestamp>,
    /// No later than the first of `expiries`.
    alarm: Option<Timestamp>,
}

/// Notes an object's new state, and gives the old and the new one.
fn swap(seen: &mut BTreeMap<Key, Arc<Object>>, watch: &Watch, key: &Key) -> [Option<Arc<Object>>; 2] {
    match watch.get(key) {
        Some(new) => [seen.insert(key.clone(), Arc::clone(&new)), Some(new)],
        None => [seen.remove(key), None],
    }
}

impl<'a> Agenda<'a> {
    fn new(world: &'a World) -> Self {
        let wake = Arc::default();
        let sources = world.watches().map(|watch| Source::new(watch, &wake));
        let (gateways, pending, ingresses, slices, expiries) = Default::default();
        Self { world, wake, sources, gateways, pending, ingresses, slices, expiries, alarm: None }
    }

    fn gather(&mut self) {
        let (world, peers) = (self.world, &self.world.peers);
        let lanes = peers.scope.lanes();
        let distrusted = self.sources.iter_mut().map(|source| source.trust_changed(&lanes)).filter(|it| *it).count();
        let [ingresses, classes, mut services, slices, secrets] =
            self.sources.each_ref().map(|source| source.feed.take());
        let everything = distrusted > 0 || !classes.is_empty();
        for key in ingresses {
            let states = swap(&mut self.ingresses, &peers.ingresses, &key);
            self.pending.insert(key);
            if !everything {
                let [old, new] = states.map(|state| state?.parse::<Ingress>().ok());
                if old.as_ref().zip(new.as_ref()).is_none_or(|(a, b)| a.spec != b.spec || a.metadata != b.metadata) {
                    self.pending.extend([old, new].iter().flatten().flat_map(|state| peers.neighbours(state)));
                }
            }
        }
        for key in slices {
            let owners =
                swap(&mut self.slices, &world.slices, &key).into_iter().flatten().flat_map(|it| service_of(&it));
            services.extend(owners.filter_map(|owner| Some(Key::new(key.namespace(), owner.split_once('/')?.1))));
        }
        if everything {
            self.pending.extend(self.ingresses.keys().cloned());
        } else {
            self.pending.extend(services.iter().flat_map(|service| peers.users_of_service(service)));
            self.pending.extend(secrets.iter().flat_map(|secret| peers.users_of_secret(secret)));
        }
        self.gather_gateways();
        self.gather_expiries();
    }

    fn gather_gateways(&mut self) {
        for watch in self.world.gateway_watches() {
            let source =
                self.gateways.entry(watch.name().to_owned()).or_insert_with(|| Source::new(&watch, &self.wake));
            let (distrusted, changed) = (source.trust_changed(&[]), source.feed.take());
            if distrusted || !changed.is_empty() {
                self.pending.extend(self.world.peers.keys(Term::OptedIn));
            }
        }
    }

    fn gather_expiries(&mut self) {
        let now = Timestamp::now();
        if self.alarm.is_some_and(|alarm| alarm <= now) {
            self.pending.extend(self.expiries.extract_if(.., |_, at| *at <= now).map(|(key, _)| key));
            self.alarm = self.expiries.values().min().copied();
        }
    }

    fn examine(&mut self, key: &Key, board: &Board) {
        self.expiries.remove(key);
        let findings = self.ingresses.get(key).map(|object| {
            let Ok(ingress) = object.parse() else { return vec![not_checked("the Ingress")] };
            let report = check(&ingress, self.world, Timestamp::now());
            self.expiries.extend(report.until.map(|until| (key.clone(), until)));
            self.alarm = self.alarm.into_iter().chain(report.until).min();
            report.findings
        });
        board.set(key, findings);
    }

    async fn wait(&self) {
        let Some(alarm) = self.alarm else { return self.wake.notified().await };
        let left = Duration::try_from(alarm.duration_since(Timestamp::now())).unwrap_or_default();
        _ = tokio::time::timeout(left.min(LONGEST_WAIT), self.wake.notified()).await;
    }
}
