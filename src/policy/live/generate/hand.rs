//! Makes the writes and tells of them, or for a preview only notes them.

use k8s_openapi::api::core::v1::ObjectReference;
use serde_json::Value;

use super::plan::Place;
use crate::cluster::{Error, Object, Write, Writer};
use crate::controller::{EventType, Recorder};
use crate::policy::live::writing::{Preview, Step, Verb};
use crate::policy::live::{Setting, Subject};
use crate::runner::Context;

pub(super) struct Hand {
    pub setting: Setting,
    pub writer: Writer,
    pub mode: Mode,
}

pub(super) enum Mode {
    Preview(Preview),
    Run(Context, Recorder),
}

impl Hand {
    pub(super) async fn get(&self, place: &Place) -> Result<Option<Value>, Error> {
        self.setting.cluster.get(&place.resource, &place.key).await
    }

    /// Whether the server confirms that there is no such object.
    pub(super) async fn is_gone(&self, subject: &Subject) -> Result<bool, Error> {
        let discovery = self.setting.cluster.discovery().await?;
        let Some(resource) = subject.served(&discovery) else { return Ok(false) };
        Ok(self.setting.cluster.get(resource, &subject.key).await?.is_none())
    }

    /// Returns the object as written, which a preview does not have.
    pub(super) async fn send(&mut self, verb: Verb, place: &Place, why: String, write: Write) -> Result<Value, Error> {
        let step = Step { verb, object: place.subject(), why };
        let context = match &mut self.mode {
            Mode::Run(context, _) => context.clone(),
            Mode::Preview(preview) => {
                preview.steps.push(step);
                return Ok(Value::Null);
            }
        };
        let written = self.writer.send(&write).await?.object;
        context.worked(1);
        context.log(&step);
        if verb != Verb::Delete {
            let (uid, message) = (written["metadata"]["uid"].as_str(), format!("{}d {}", verb.word(), step.why));
            self.record(place, uid.unwrap_or_default(), EventType::Normal, "PolicyApplied", &message).await;
        }
        Ok(written)
    }

    pub(super) async fn complain(&mut self, subject: &Subject, trigger: Option<&Object>, trouble: &str) {
        match &mut self.mode {
            Mode::Preview(preview) => preview.troubles.push(format!("{subject}: {trouble}")),
            Mode::Run(context, _) => context.error(format_args!("{subject}: {trouble}")),
        }
        if let Some(trigger) = trigger {
            let place = Place { resource: (**trigger.resource()).clone(), key: trigger.key().clone() };
            self.record(&place, trigger.uid(), EventType::Warning, "PolicyError", trouble).await;
        }
    }

    /// The server quotes what it finds invalid, and that may have come from a Secret.
    pub(super) fn describe(&self, error: &Error) -> String {
        match error.code() {
            Some(400 | 422) if self.setting.secrets => {
                "the server finds it invalid, for a reason that is withheld".into()
            }
            _ => error.to_string(),
        }
    }

    async fn record(&self, place: &Place, uid: &str, kind: EventType, reason: &str, message: &str) {
        let Mode::Run(context, recorder) = &self.mode else { return };
        let on = ObjectReference {
            api_version: Some(place.resource.api_version()),
            kind: Some(place.resource.kind().name().into()),
            namespace: Some(place.key.namespace().to_owned()).filter(|namespace| !namespace.is_empty()),
            name: Some(place.key.name().into()),
            uid: Some(uid.into()),
            ..ObjectReference::default()
        };
        if self.setting.may_write(&place.key)
            && let Err(error) = recorder.record(&on, kind, reason, message).await
        {
            context.log(format_args!("no event for {}: {error}", place.subject()));
        }
    }
}
