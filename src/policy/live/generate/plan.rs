//! What the generate and mutate-existing rules want because of one trigger. Nothing here writes.

use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;

use super::mark::{Mark, Named};
use crate::cluster::{Key, Object, ResourceType};
use crate::policy::live::case::Case;
use crate::policy::live::scanner::Job;
use crate::policy::live::{Home, Known, PolicyName, Setting, Subject};
use crate::policy::{Effect, Generated, Options, Phase, Verdict};

pub(super) const PHASES: &[Phase] = &[Phase::MutateExisting, Phase::Generate];

/// An object of the cluster, or one that is to be.
#[derive(Clone)]
pub(super) struct Place {
    pub resource: ResourceType,
    pub key: Key,
}

impl Place {
    pub(super) fn subject(&self) -> Subject {
        Subject::new(self.resource.kind(), &self.key)
    }
}

/// One rule's part in a plan.
pub(super) struct Errand {
    pub policy: PolicyName,
    pub rule: String,
    pub phase: Phase,
    pub revision: u64,
    /// The trigger came or changed after the policy.
    pub triggered: bool,
    /// The rule asks to run for the triggers that were there before its policy.
    pub for_existing: bool,
    pub wants: Vec<Want>,
    pub patches: Vec<Patch>,
    /// Why the wants and patches may not be all.
    pub troubles: Vec<String>,
}

pub(super) struct Want {
    pub place: Place,
    /// With its mark.
    pub object: Value,
    pub mark: Mark,
    pub stored: Option<Arc<Object>>,
    pub source: Option<(Place, Arc<Value>)>,
}

pub(super) struct Patch {
    pub place: Place,
    pub before: Arc<Value>,
    pub after: Arc<Value>,
}

/// Every policy is asked, whichever changed, so that what is not in the plan is not wanted.
pub(super) fn errands(case: &Case<'_>, job: &Job, setting: &Setting, started: Timestamp) -> Vec<Errand> {
    let (case, options) = (&Case { only: None, ..*case }, Options { phases: PHASES, ..Options::ADMISSION });
    let findings = case.review(options);
    let existing = if findings.is_empty() { Vec::new() } else { case.review(Options { background: true, ..options }) };
    let mut errands: Vec<Errand> = Vec::new();
    for finding in findings {
        let (policy, rule) = (PolicyName::from(&finding.policy.id), finding.result.rule);
        let Some(known) = case.rulebook.known.get(&policy) else { continue };
        let last = errands.pop_if(|last| last.policy == policy && last.rule == rule);
        let mut errand = last.unwrap_or_else(|| Errand {
            policy,
            rule: rule.to_owned(),
            phase: finding.phase,
            revision: known.revision,
            triggered: job.touched || is_newer(case.object, &known.home, started),
            for_existing: existing.iter().any(|it| it.policy.id == finding.policy.id && it.result.rule == rule),
            wants: Vec::new(),
            patches: Vec::new(),
            troubles: Vec::new(),
        });
        let planner = Planner { case, setting, known };
        if matches!(finding.result.outcome.verdict, Verdict::Error | Verdict::NotEvaluated) {
            errand.troubles.push(finding.result.outcome.message.into_owned());
        }
        match finding.effect {
            Effect::Generated(all) => all.into_iter().for_each(|one| match planner.want(&errand, one) {
                Ok(want) => errand.wants.extend(want),
                Err(trouble) => errand.troubles.push(trouble),
            }),
            Effect::Target { before, after } => match planner.writable(&errand, &before) {
                Ok(place) => errand.patches.extend(place.map(|place| Patch { place, before, after })),
                Err(trouble) => errand.troubles.push(trouble),
            },
            Effect::None | Effect::Mutated(_) => {}
        }
        errands.push(errand);
    }
    errands
}

/// Time stamps count seconds, so within one the order of the resource versions decides.
fn is_newer(trigger: &Object, policy: &Home, started: Timestamp) -> bool {
    let birth = |object: &Object| (object.created(), object.resource_version().parse::<u64>().ok());
    match policy {
        Home::Cluster(policy) => birth(trigger) > birth(policy),
        Home::File(_) => trigger.created() > Some(started),
    }
}

struct Planner<'a> {
    case: &'a Case<'a>,
    setting: &'a Setting,
    known: &'a Known,
}

impl Planner<'_> {
    fn place(&self, object: &Value) -> Result<Place, String> {
        let [version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
        let (discovery, key) = (self.case.reads.discovery(), Key::of(object));
        let served = if version.is_empty() { discovery.find(kind) } else { discovery.of_object(version, kind) };
        let resource = served.ok_or_else(|| format!("the cluster serves no {kind} in {version}"))?.resource().clone();
        match resource.kind().is_namespaced() {
            true if key.namespace().is_empty() => Err(format!("the {kind} {key} needs a namespace")),
            true => Ok(Place { resource, key }),
            false => Ok(Place { resource, key: Key::new("", key.name()) }),
        }
    }

    /// Nothing for an object outside the namespaces that are covered.
    fn writable(&self, errand: &Errand, object: &Value) -> Result<Option<Place>, String> {
        let (place, home) = (self.place(object)?, errand.policy.key.namespace());
        if !home.is_empty() && place.key.namespace() != home {
            return Err(format!("a Policy of the namespace {home} cannot write the {}", place.subject()));
        }
        Ok(Some(place).filter(|place| self.setting.may_write(&place.key)))
    }

    fn want(&self, errand: &Errand, generated: Generated) -> Result<Option<Want>, String> {
        let Generated { mut object, source, synchronize, orphan } = generated;
        let Some(place) = self.writable(errand, &object)? else { return Ok(None) };
        // Reading it has the trigger judged again when it changes.
        let stored = self.case.reads.stored(&place.resource, &place.key).map_err(|error| error.to_string())?;
        let source = source.map(|source| self.place(&source).map(|place| (place, source))).transpose()?;
        let mark = Mark {
            object: (&place.subject()).into(),
            policy: Named::new(&errand.policy.kind, &errand.policy.key),
            rule: errand.rule.clone(),
            trigger: Named::new(&self.case.target.kind, self.case.object.key()),
            source: source.as_ref().map(|(place, _)| (&place.subject()).into()),
            synchronize,
            // Kyverno keeps clones too. A run without a policy's file cannot tell that the policy was deleted.
            orphan: orphan || source.is_some() || matches!(self.known.home, Home::File(_)),
        };
        object["apiVersion"] = place.resource.api_version().into();
        mark.stamp(&mut object);
        Ok(Some(Want { place, object, mark, stored, source }))
    }
}
