//! Documents that stand for themselves, as `kubectl apply` takes them: each is inspected and sent as a dry run.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;

use super::batch::Batch;
use super::change::diff;
use super::inspector::type_of;
use super::plan::refusal;
use super::refusal::Locator;
use super::subject::basics;
use super::{Inspector, Problem, Severity, Subject, owner};
use crate::cluster::{Cluster, Error, Key, ResourceType, Write, secret};
use crate::manifest::{Diff, Document};

const AT_ONCE: usize = 8;
/// What a passed dry run overrules.
const SCHEMA_CODES: [&str; 4] = ["missing-field", "unknown-field", "wrong-type", "invalid-value"];

/// What the server would do with a document.
#[derive(Debug, PartialEq)]
pub(crate) enum Effect {
    Creates,
    /// The diff is empty for a Secret.
    Changes(Diff),
    Nothing,
    Refused,
    /// No dry run could be made.
    Untried,
}

pub(crate) struct Trial {
    pub kind: String,
    pub key: Key,
    pub effect: Effect,
    pub problems: Vec<Problem>,
    /// The name of who may undo the change.
    pub owner: Option<String>,
    write: Option<Write>,
}

impl Inspector {
    /// One trial for each document, in their order. Nothing is written.
    pub(crate) async fn trials(self: Arc<Self>, documents: Vec<Document>) -> Vec<Trial> {
        let (each, batch) = (futures::stream::iter(0..documents.len()), Arc::new(Batch::new(documents)));
        each.map(move |index| Arc::clone(&self).trial(Arc::clone(&batch), index)).buffered(AT_ONCE).collect().await
    }

    async fn trial(self: Arc<Self>, batch: Arc<Batch>, index: usize) -> Trial {
        let document = &batch.documents[index];
        let resource = self.resource_in(&document.value, &batch);
        let mut object =
            resource.as_ref().map_or_else(|| document.value.clone(), |it| self.placed(&document.value, it));
        // An export may carry them, and an apply must not.
        object.get_mut("metadata").and_then(Value::as_object_mut).map(|metadata| metadata.remove("managedFields"));
        let (kind, key) = (object["kind"].as_str().unwrap_or_default().to_owned(), Key::of(&object));
        let mut trial =
            Trial { kind, key, effect: Effect::Refused, problems: basics(document), owner: None, write: None };
        let sendable = trial.problems.is_empty();
        // Files do not say what is deployed, so against them every object is new.
        let Some(resource) = resource.filter(|_| sendable && self.cluster.files().is_none()) else {
            trial.problems.extend(self.settle(&batch, index, None).await);
            return trial;
        };
        let served = type_of(&object).and_then(|(version, kind)| self.discovery()?.of_object(version, kind).cloned());
        let live = match trial.key.name() {
            "" => None,
            _ => self.cluster.get(&resource, &trial.key).await.ok().flatten(),
        };
        trial.problems.extend(self.settle(&batch, index, live.clone()).await);
        trial.owner = live.as_ref().zip(self.discovery()).and_then(|(live, known)| Some(owner::of(live, &known)?.name));

        let write = match &live {
            Some(live) => Write::apply(&resource, object.clone()).force().changing(live.clone()),
            None => Write::create(&resource, object.clone()),
        };
        let locator = Locator::new(document, None);
        match &served {
            None => trial.untried("its CRD is yet to be applied"),
            Some(served) => match self.cluster.operator_writer().dry_run(&write).await {
                Ok(answer) => {
                    let subject = Subject::new(served, "");
                    trial.accept(live.map(|live| subject.shown(&live)), &subject.shown(&answer.object));
                    trial.problems.extend(answer.warnings.iter().map(|text| locator.warning(text)));
                }
                Err(error) if error.is_not_found() && batch.namespace(trial.key.namespace()).is_some() => {
                    trial.untried("its namespace is yet to be created");
                }
                Err(error) if is_about_the_attempt(&error) => trial.untried(error),
                Err(error) => match refusal(&locator, error) {
                    Ok(problems) if self.passes_in_place(&resource, object, live).await => trial.clash(problems),
                    Ok(problems) => trial.refuse(problems),
                    Err(error) => trial.untried(error),
                },
            },
        }
        trial.write = Some(write).filter(|_| !matches!(trial.effect, Effect::Refused | Effect::Nothing));
        trial
    }

    /// An apply of ours keeps the fields that others wrote, where the tool that deploys the document drops its own.
    /// A Service's changed port, for one, would stand beside the old one.
    async fn passes_in_place(&self, resource: &ResourceType, mut object: Value, live: Option<Value>) -> bool {
        let Some(live) = live else { return false };
        object["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"].clone();
        self.cluster.operator_writer().dry_run(&Write::replace(resource, object)).await.is_ok()
    }
}

impl Trial {
    /// Makes the change, if there is one, and returns the server's warnings.
    pub(crate) async fn apply(&self, cluster: &Cluster) -> Result<Vec<String>, Error> {
        match &self.write {
            Some(write) => Ok(cluster.operator_writer().send(write).await?.warnings),
            None => Ok(Vec::new()),
        }
    }

    fn accept(&mut self, before: Option<Value>, after: &Value) {
        self.effect = match before {
            None => Effect::Creates,
            Some(before) if before == *after => Effect::Nothing,
            Some(_) if secret::is_secret(after) => Effect::Changes(Diff::new()),
            Some(before) => Effect::Changes(diff(Some(&before), Some(after))),
        };
        self.overrule_schema();
    }

    /// The document is sound, but cannot be applied from here.
    fn clash(&mut self, problems: Vec<Problem>) {
        self.overrule_schema();
        self.problems.extend(problems.into_iter().map(|problem| {
            let message = format!("it passes only if the fields that it leaves out are removed; with them, {problem}");
            Problem::warning(problem.position, message).coded("leftover-fields")
        }));
    }

    fn overrule_schema(&mut self) {
        for problem in self.problems.iter_mut().filter(|problem| SCHEMA_CODES.contains(&problem.code)) {
            problem.severity = Severity::Warning;
        }
    }

    fn untried(&mut self, cause: impl std::fmt::Display) {
        self.effect = Effect::Untried;
        self.problems.push(Problem::not_checked(format_args!("the server's dry run: {cause}")));
    }

    /// Adds what the schema has not said already.
    fn refuse(&mut self, problems: Vec<Problem>) {
        let known = self.problems.iter().filter(|problem| SCHEMA_CODES.contains(&problem.code));
        let known = Vec::from_iter(known.map(|problem| problem.position));
        let repeats = |problem: &Problem| {
            known.contains(&problem.position) || !known.is_empty() && problem.message.contains("typed patch object")
        };
        self.problems.extend(problems.into_iter().filter(|problem| !repeats(problem)));
    }
}

/// Whether a refusal is of this user or of a dry run, and so says nothing of the object.
fn is_about_the_attempt(error: &Error) -> bool {
    let text = error.to_string();
    let lacks_right = ["cannot create resource", "cannot patch resource"].iter().any(|words| text.contains(words));
    error.is_forbidden() && lacks_right || error.is_conflict() || text.ends_with("does not support dry run")
}
