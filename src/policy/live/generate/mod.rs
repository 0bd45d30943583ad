//! `policy-generate`: runs generate and mutate-existing rules.

mod hand;
mod made;
mod mark;
mod mutate;
mod plan;
mod sources;

use std::collections::HashMap;
use std::sync::Arc;

use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;

use self::hand::{Hand, Mode};
use self::made::{Made, Problem};
use self::mark::Mark;
use self::plan::{Errand, Place};
use super::scanner::{Job, Judged, Scanner};
use super::writing::{Preview, Retries};
use super::{Rulebook, Setting, Subject, aside};
use crate::cluster::{Error, Key, Scope, Writer};
use crate::controller::Recorder;
use crate::policy::Phase;
use crate::runner::{BoxError, BoxFuture, Context, Runnable};

pub(crate) struct Generator {
    pub setting: Setting,
    pub writer: Writer,
}

#[derive(Default)]
struct Trigger {
    made: Made,
    runs: mutate::Runs,
    /// Whether the scanner has it, and so tells when a policy changes.
    in_sight: bool,
    /// A change whose work has not all succeeded yet.
    touched: bool,
}

struct State {
    hand: Hand,
    triggers: HashMap<Subject, Trigger>,
    sources: sources::Sources,
    retries: Retries<Subject>,
    /// The rulebook after which what is out of the scanner's sight was last looked at.
    tidied: Option<Arc<Rulebook>>,
}

impl Generator {
    pub(crate) async fn preview(&self) -> Result<Preview, BoxError> {
        let Mode::Preview(mut preview) = self.work(Mode::Preview(Preview::default())).await? else {
            return Ok(Preview::default());
        };
        // Nothing was written, so every trigger found the same still to do on a source that they share.
        preview.steps.sort_by(|a, b| (&a.object, &a.why).cmp(&(&b.object, &b.why)));
        preview.steps.dedup_by(|a, b| (&a.object, &a.why) == (&b.object, &b.why));
        Ok(preview)
    }

    /// A preview ends once every trigger has been looked at, and a run never does.
    async fn work(&self, mode: Mode) -> Result<Mode, BoxError> {
        self.setting.admit_writer().await?;
        let (mut scanner, started) = (Scanner::new(&self.setting, plan::PHASES), Timestamp::now());
        let hand = Hand { setting: self.setting.clone(), writer: self.writer.clone(), mode };
        let (triggers, sources, retries, tidied) = Default::default();
        let mut state = State { hand, triggers, sources, retries, tidied };
        state.find_earlier_work().await?;
        loop {
            let setting = self.setting.clone();
            let step =
                move |scanner: &mut Scanner| scanner.step(|case, job| plan::errands(case, job, &setting, started));
            let batch;
            (scanner, batch) = aside(scanner, step).await?;
            for judged in batch {
                state.reconcile(&scanner, judged).await;
            }
            state.tidy(&mut scanner).await;
            match &mut state.hand.mode {
                Mode::Run(context, _) => scanner.tell(context),
                Mode::Preview(preview) if scanner.is_idle() => {
                    preview.troubles.extend(scanner.blind_spots());
                    return Ok(state.hand.mode);
                }
                Mode::Preview(_) => {}
            }
            tokio::select! { () = scanner.changed() => {}, () = state.retries.due() => {} }
            for subject in state.retries.take_due() {
                let touched = state.triggers.get(&subject).is_some_and(|trigger| trigger.touched);
                scanner.enqueue(subject, Job { only: None, touched });
            }
        }
    }
}

impl Runnable for Generator {
    fn run(&self, context: Context) -> BoxFuture<'_, Result<(), BoxError>> {
        let work = self.work(Mode::Run(context.clone(), Recorder::new(&self.writer)));
        async move { context.token().run_until_cancelled(work).await.transpose().map(drop) }.boxed()
    }
}

impl State {
    /// A policy that was deleted meanwhile no longer says which kinds it made, so every kind is asked for the label.
    async fn find_earlier_work(&mut self) -> Result<(), Error> {
        let Setting { cluster, scope, .. } = &self.hand.setting;
        let mut lists = Vec::new();
        for served in cluster.discovery().await?.preferred().filter(|it| it.supports("list") && it.supports("patch")) {
            let covered = served.resource().kind().is_namespaced() || *scope == Scope::All;
            for namespace in scope.lanes().into_iter().filter(|_| covered) {
                let resource = served.resource().clone();
                lists.push(async move { (cluster.list(&resource, namespace, mark::LABEL).await, resource) });
            }
        }
        for (objects, resource) in stream::iter(lists).buffer_unordered(8).collect::<Vec<_>>().await {
            let objects = objects.or_else(|error| if error.code().is_some() { Ok(Vec::new()) } else { Err(error) });
            for object in objects? {
                let place = Place { resource: resource.clone(), key: Key::of(&object) };
                self.sources.remember(&place, &object);
                let mark = Mark::on(&place.subject(), &object);
                if let Some(mark) = mark.filter(|mark| scope.covers(mark.trigger.subject().key.namespace())) {
                    self.triggers.entry(mark.trigger.subject()).or_default().made.remember(place, mark, None);
                }
            }
        }
        Ok(())
    }

    async fn tidy(&mut self, scanner: &mut Scanner) {
        if !scanner.is_idle() || self.tidied.as_ref().is_some_and(|old| Arc::ptr_eq(old, &scanner.rulebook)) {
            return;
        }
        self.tidied = Some(Arc::clone(&scanner.rulebook));
        for (subject, _) in self.triggers.iter().filter(|(_, trigger)| !trigger.in_sight) {
            scanner.enqueue(subject.clone(), Job::default());
        }
        if scanner.library.is_complete()
            && let Err(error) = self.sources.tidy(&mut self.hand, &scanner.rulebook).await
            && let Mode::Run(context, _) = &self.hand.mode
        {
            context.error(format_args!("cannot unmark a clone's source: {error}"));
        }
    }

    async fn reconcile(&mut self, scanner: &Scanner, Judged { subject, job, outcome }: Judged<Vec<Errand>>) {
        let (object, errands) = outcome.unzip();
        let mut trigger = self.triggers.remove(&subject).unwrap_or_default();
        let (hand, mut failures, mut troubles, mut written) = (&mut self.hand, Vec::new(), Vec::new(), Vec::new());
        trigger.runs.keep_only(errands.as_deref().unwrap_or_default());
        let active = object.as_ref().filter(|object| !object.is_deleting()).and(errands.as_deref());
        for errand in active.unwrap_or_default() {
            let (due, by) = (errand.triggered || errand.for_existing, format!("{}/{}", errand.policy.key, errand.rule));
            troubles.extend(errand.troubles.iter().filter(|_| due).map(|trouble| format!("{by}: {trouble}")));
            for want in &errand.wants {
                let doing = format!("{by} cannot generate the {}", want.place.subject());
                let outcome = match (trigger.made.ensure(hand, want, due).await, &want.source) {
                    (Ok(true), Some((place, source))) => self.sources.add(hand, place, source, &errand.policy).await,
                    (Ok(_), _) => Ok(()),
                    (Err(Problem::Cluster(error)), _) => Err(error),
                    (Err(problem), _) => {
                        troubles.push(format!("{doing}: {problem}"));
                        Ok(())
                    }
                };
                failures.extend(outcome.err().map(|error| (doing, error)));
            }
            if let (Phase::MutateExisting, Some(object)) = (errand.phase, &object) {
                let edition = mutate::edition(&object.parse().unwrap_or_default());
                let outcome = trigger.runs.run(hand, (&subject, edition), errand, &mut written).await;
                failures.extend(outcome.err().map(|error| (format!("{by} cannot patch a target"), error)));
            }
        }
        let pruned = trigger.made.prune(hand, &scanner.library, errands.as_deref()).await;
        failures.extend(pruned.err().map(|error| ("cannot remove what was generated".to_owned(), error)));

        (trigger.in_sight, trigger.touched) = (object.is_some(), job.touched && !failures.is_empty());
        if failures.is_empty() {
            self.retries.succeeded(&subject)
        } else {
            self.retries.failed(subject.clone())
        }
        let lasting = failures.iter().filter(|(_, error)| !error.is_conflict());
        troubles.extend(lasting.map(|(doing, error)| format!("{doing}: {}", hand.describe(error))));
        for trouble in troubles {
            hand.complain(&subject, object.as_deref(), &trouble).await;
        }
        if trigger.touched || !trigger.made.is_empty() || !trigger.runs.is_empty() {
            self.triggers.insert(subject, trigger);
        }
        for (target, edition) in written {
            self.triggers.entry(target).and_modify(|trigger| trigger.runs.own_edition = Some(edition));
        }
    }
}
