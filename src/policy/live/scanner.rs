//! Decides which objects must be put to which policies again, and does that on every core.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use rayon::prelude::*;
use tokio::time::Instant;

use super::case::Case;
use super::library::Library;
use super::shared::{Gap, Status};
use super::targets::{self, Target};
use super::world::World;
use super::{PolicyName, Rulebook, Setting, Subject};
use crate::cluster::{Discovery, Feed, Freshness, Object, Watch};
use crate::policy::Phase;
use crate::runner::Context;

/// Results can depend on the time, and no watch tells of that.
const RESCAN: Duration = Duration::from_secs(3600);
const BATCH: usize = 512;

pub(super) struct Scanner {
    setting: Setting,
    phases: &'static [Phase],
    pub library: Library,
    pub world: Arc<World>,
    /// What the kinds were last worked out from.
    pub rulebook: Arc<Rulebook>,
    discovery: Arc<Discovery>,
    kinds: BTreeMap<Arc<str>, Watched>,
    queue: BTreeMap<Subject, Job>,
    /// Jobs that wait for a look-up's first list.
    parked: Vec<(Subject, Job)>,
    /// Jobs done since there were last none.
    done: usize,
    /// Whether every object has been judged once.
    pub loaded: bool,
    idle: bool,
    rescan_at: Instant,
}

struct Watched {
    target: Target,
    watch: Watch,
    feed: Feed,
    listed: bool,
}

#[derive(Clone, Default)]
pub(super) struct Job {
    /// The policies to ask, if not all.
    pub only: Option<Arc<[PolicyName]>>,
    /// The object was created or changed while it was watched.
    pub touched: bool,
}

pub(super) struct Judged<T> {
    pub subject: Subject,
    pub job: Job,
    /// Nothing if the object is gone, or no policy matches its kind any more.
    pub outcome: Option<(Arc<Object>, T)>,
}

impl Scanner {
    pub(super) fn new(setting: &Setting, phases: &'static [Phase]) -> Self {
        let library = Library::new(setting);
        let world = Arc::new(World::new(setting, Arc::clone(&library.wake)));
        let (rulebook, discovery, kinds, queue, parked, done, loaded, idle) = Default::default();
        let (setting, rescan_at) = (setting.clone(), Instant::now() + RESCAN);
        Self {
            setting,
            phases,
            library,
            world,
            rulebook,
            discovery,
            kinds,
            queue,
            parked,
            done,
            loaded,
            idle,
            rescan_at,
        }
    }

    /// Whether every change that it knows of has been judged.
    pub(super) fn is_idle(&self) -> bool {
        self.idle && self.queue.is_empty()
    }

    /// Returns at once while there is work.
    pub(super) async fn changed(&mut self) {
        if self.queue.is_empty() {
            _ = tokio::time::timeout_at(self.rescan_at, self.library.changed()).await;
        }
    }

    /// Takes in what has changed, and judges the next batch. It blocks.
    pub(super) fn step<T: Send>(&mut self, judge: impl Fn(&Case<'_>, &Job) -> T + Sync) -> Vec<Judged<T>> {
        let listed = self.gather();
        let jobs: Vec<_> = std::iter::from_fn(|| self.queue.pop_first()).take(BATCH).collect();
        let (reading, kinds, rulebook) = (self.world.reading(), &self.kinds, &*self.rulebook);
        let one = |(subject, job): (Subject, Job)| {
            let reads = reading.reads(Some(&subject));
            let outcome = kinds.get(&subject.kind).and_then(|Watched { target, watch, .. }| {
                let object = watch.get(&subject.key)?;
                let case = Case { rulebook, target, object: &object, only: job.only.as_deref(), reads: &reads };
                let outcome = judge(&case, &job);
                Some((object, outcome))
            });
            (reads.came_early(), Judged { subject, job, outcome })
        };
        // A cluster without policies never starts the pool's threads.
        let all: Vec<_> =
            if jobs.len() > 1 { jobs.into_par_iter().map(one).collect() } else { jobs.into_iter().map(one).collect() };
        let (early, judged): (Vec<_>, Vec<_>) = all.into_iter().partition(|(early, _)| *early);
        self.parked.extend(early.into_iter().map(|(_, judged)| (judged.subject, judged.job)));
        self.done += judged.len();
        self.idle = listed && self.queue.is_empty() && self.parked.is_empty();
        if self.idle {
            (self.done, self.loaded) = (0, true);
            self.world.release();
        }
        judged.into_iter().map(|(_, judged)| judged).collect()
    }

    /// Returns whether the queue has seen every object.
    fn gather(&mut self) -> bool {
        self.library.update();
        let due = Instant::now() >= self.rescan_at;
        if due {
            self.rescan_at = Instant::now() + RESCAN;
        }
        let Some(rulebook) = self.library.rulebook.clone() else { return false };
        if !Arc::ptr_eq(&rulebook, &self.rulebook) || !Arc::ptr_eq(&self.library.discovery, &self.discovery) {
            self.adopt(rulebook);
        }
        self.world.outdated().into_iter().for_each(|subject| self.enqueue(subject, Job::default()));
        if !self.world.is_loading() {
            std::mem::take(&mut self.parked).into_iter().for_each(|(subject, job)| self.enqueue(subject, job));
        }
        if due || self.kinds.is_empty() {
            self.world.retire();
        }
        let mut jobs = Vec::new();
        for Watched { target, watch, feed, listed } in self.kinds.values_mut() {
            let job = Job { only: None, touched: std::mem::replace(listed, !watch.is_loading()) };
            jobs.extend(feed.take().into_iter().map(|key| (Subject { key, kind: target.kind.clone() }, job.clone())));
            jobs.extend(due.then(|| everyone(target, watch, "", Job::default())).into_iter().flatten());
        }
        jobs.into_iter().for_each(|(subject, job)| self.enqueue(subject, job));
        self.kinds.values().all(|watched| watched.listed)
    }

    /// Starts and ends watches, and queues for each policy that changed the objects that it matched or matches.
    fn adopt(&mut self, rulebook: Arc<Rulebook>) {
        let old = std::mem::replace(&mut self.rulebook, Arc::clone(&rulebook));
        let rediscovered = !Arc::ptr_eq(&self.discovery, &self.library.discovery);
        self.discovery = Arc::clone(&self.library.discovery);
        let changed: Vec<_> = rulebook.differences(&old).collect();
        if changed.is_empty() && !rediscovered {
            return;
        }
        let (mut before, mut jobs) = (std::mem::take(&mut self.kinds), Vec::new());
        for (name, target) in targets::of(&rulebook, &self.discovery, self.phases) {
            let Some(served) = target.watched() else { continue };
            let watched = if before.get(&name).is_some_and(|known| known.target.watched() == Some(served))
                && let Some(known) = before.remove(&name)
            {
                let concerns = |name: &&&PolicyName| {
                    old.policy(name).is_some_and(|policy| known.target.has(policy))
                        || rulebook.policy(name).is_some_and(|policy| target.has(policy))
                };
                for policy in changed.iter().filter(concerns) {
                    let job = Job { only: Some([PolicyName::clone(policy)].into()), touched: false };
                    jobs.extend(everyone(&target, &known.watch, policy.key.namespace(), job));
                }
                Watched { target, ..known }
            } else {
                let watch = self.setting.cluster.watch(served, &self.setting.scope);
                Watched { target, feed: watch.feed_waking(Arc::clone(&self.library.wake)), watch, listed: false }
            };
            self.kinds.insert(name, watched);
        }
        for Watched { target, watch, feed, .. } in before.values() {
            let deleted =
                feed.take().into_iter().map(|key| (Subject { key, kind: target.kind.clone() }, Job::default()));
            jobs.extend(everyone(target, watch, "", Job::default()).into_iter().chain(deleted));
        }
        jobs.into_iter().for_each(|(subject, job)| self.enqueue(subject, job));
    }

    pub(super) fn enqueue(&mut self, subject: Subject, job: Job) {
        let merge = |known: &mut Job| {
            known.touched |= job.touched;
            known.only = known.only.take().zip(job.only.as_ref()).map(|(known, more)| {
                known.iter().chain(more.iter().filter(|name| !known.contains(name))).cloned().collect()
            });
        };
        self.queue.entry(subject).and_modify(merge).or_insert(job);
    }

    pub(super) fn status(&self) -> Status {
        let mut gaps: Vec<_> =
            self.library.gaps().chain(self.kinds.values().filter_map(|watched| Gap::of(&watched.watch))).collect();
        gaps.sort_by(|a, b| a.runnable.cmp(&b.runnable));
        let total = self.done + self.queue.len() + self.parked.len();
        Status {
            freshness: if self.loaded { Freshness::Live } else { Freshness::Loading },
            gaps,
            progress: (total > BATCH).then_some((self.done, total)),
        }
    }

    /// Shows in the Runners view what it covers and how far it is.
    pub(super) fn tell(&self, context: &Context) {
        let (done, total) = self.status().progress.unwrap_or_default();
        context.progress(done as u64, total as u64);
        context.queue_depth(self.queue.len());
        context.detail(match self.kinds.len() {
            _ if self.library.rulebook.is_none() => "reading the policies".into(),
            0 => "no policy has work for it".into(),
            kinds => format!("policies: {}, kinds: {kinds}", self.rulebook.set.policies().len()),
        });
    }
}

fn everyone(target: &Target, watch: &Watch, namespace: &str, job: Job) -> Vec<(Subject, Job)> {
    let subject = |object: &Arc<Object>| Subject { key: object.key().clone(), kind: Arc::clone(&target.kind) };
    watch.list_in(namespace).iter().map(|object| (subject(object), job.clone())).collect()
}
