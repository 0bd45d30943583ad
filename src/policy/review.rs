//! Puts one request to a set of policies.

use std::{borrow::Cow, sync::Arc};

use serde_json::Value;

use super::{
    Action, Generated, Operation, Outcome, Policy, PolicyId, PolicySet, Request, RuleResult, Supplied, Verdict,
    classic::{Facts, Rules, Run},
    compiled::Body,
    json,
    set::Step,
    validating::Session,
};

/// The kinds of work, in the order in which they run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Phase {
    Mutate,
    MutateExisting,
    Validate,
    Generate,
}

impl Phase {
    pub(crate) const ALL: [Self; 4] = [Self::Mutate, Self::MutateExisting, Self::Validate, Self::Generate];
}

/// Which of a set's work to do.
#[derive(Clone, Copy)]
pub(crate) struct Options<'a> {
    pub phases: &'a [Phase],
    /// The object has long existed. Only background policies validate it, only background exceptions count, and only
    /// the generate and mutate-existing rules that ask for existing triggers run.
    pub background: bool,
    /// This policy alone.
    pub only: Option<&'a PolicyId>,
    pub supplied: Option<&'a Supplied>,
}

impl Options<'_> {
    /// What admission would say: mutations first, and validation of their result.
    pub(crate) const ADMISSION: Self =
        Self { phases: &[Phase::Mutate, Phase::Validate], background: false, only: None, supplied: None };
    pub(crate) const SCAN: Self = Self { phases: &[Phase::Validate], background: true, ..Self::ADMISSION };
}

/// One result of one rule.
pub(crate) struct Finding<'p> {
    pub policy: &'p Policy,
    pub phase: Phase,
    pub result: RuleResult<'p>,
    pub effect: Effect,
}

/// What a rule would write.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Effect {
    None,
    /// The request's object with this mutation and all before it.
    Mutated(Arc<Value>),
    /// An existing object other than the request's.
    Target {
        before: Arc<Value>,
        after: Arc<Value>,
    },
    Generated(Vec<Generated>),
}

/// The object as the mutations among `findings` left it, if there were any.
pub(crate) fn mutated<'f>(findings: &'f [Finding<'_>]) -> Option<&'f Value> {
    findings.iter().rev().find_map(|finding| match &finding.effect {
        Effect::Mutated(object) => Some(&**object),
        _ => None,
    })
}

impl PolicySet {
    /// The results of every rule that matches. It writes nothing, and may run on many threads at once.
    pub(crate) fn review<'p>(&'p self, request: Request<'_>, options: &Options<'_>) -> Vec<Finding<'p>> {
        let steps = self.steps(request.resource, request.subresource);
        let mut findings = Vec::with_capacity(steps.len() + 8);
        let mut steps = steps.iter().filter(|step| self.is_wanted(step, &request, options)).peekable();
        let mut object: Option<Arc<Value>> = None;
        while steps.peek().is_some() {
            // What is worked out about the object serves every policy until one changes it.
            let changed = {
                let request = Request { object: object.as_deref().unwrap_or(request.object), ..request };
                let (facts, session) = (Facts::new(request), Session::new(request));
                steps.find_map(|step| self.step(step, &facts, &session, options, &mut findings))
            };
            object = changed;
        }
        for Finding { policy, result, .. } in &mut findings {
            if !policy.scored && result.outcome.verdict == Verdict::Fail {
                result.outcome.verdict = Verdict::Warn;
            }
        }
        findings
    }

    /// The results of the policies for JSON payloads. The request's object is the payload.
    pub(crate) fn review_payload<'p>(&'p self, request: Request<'_>) -> Vec<Finding<'p>> {
        let (session, mut findings) = (Session::new(request), Vec::new());
        for policy in &self.policies {
            if let Body::Validating(validating) = &policy.body {
                let mut results = Vec::new();
                validating.evaluate_payload(&session, &self.attachments, &mut results);
                findings.extend(results.into_iter().map(|result| validated(policy, result)));
            }
        }
        findings
    }

    fn is_wanted(&self, step: &Step, request: &Request<'_>, options: &Options<'_>) -> bool {
        let policy = &self.policies[step.policy];
        options.phases.contains(&step.phase)
            && options.only.is_none_or(|only| *only == policy.id)
            && (policy.background || !options.background || step.phase != Phase::Validate)
            && (policy.id.namespace.is_empty() || policy.id.namespace == request.namespace())
    }

    /// Returns the object if the step changed it.
    fn step<'p>(
        &'p self,
        step: &Step,
        facts: &Facts<'_>,
        session: &Session<'_>,
        options: &Options<'_>,
        findings: &mut Vec<Finding<'p>>,
    ) -> Option<Arc<Value>> {
        let policy = &*self.policies[step.policy];
        match &policy.body {
            Body::Classic(all) => {
                let run = Run { policy, facts, session, exceptions: &self.exceptions, options, values: &Value::Null };
                return classic(run, all, step, findings);
            }
            Body::Validating(validating) => {
                let mut results = Vec::new();
                validating.evaluate(session, &self.attachments, &mut results);
                findings.extend(results.into_iter().map(|result| validated(policy, result)));
            }
            Body::Unsupported(_) => {
                let outcome =
                    Outcome::new(Verdict::NotEvaluated, format!("this engine does not run a {}", policy.id.kind));
                findings.push(validated(policy, RuleResult { rule: "", action: Action::Audit, outcome }));
            }
        }
        None
    }
}

fn validated<'p>(policy: &'p Policy, result: RuleResult<'p>) -> Finding<'p> {
    Finding { policy, phase: Phase::Validate, result, effect: Effect::None }
}

fn classic<'p>(
    run: Run<'_, 'p, '_>,
    all: &'p Rules,
    step: &Step,
    findings: &mut Vec<Finding<'p>>,
) -> Option<Arc<Value>> {
    let for_all = !run.options.background || step.phase == Phase::Validate;
    let chosen = step.rules.iter().map(|&rule| &all.rules[rule]).filter(|rule| for_all || rule.for_existing);
    let request = run.facts.request;
    let values = run.options.supplied.map(|supplied| supplied.for_object(&run.policy.id.name, request.name()));
    let Some(mut values) = values.filter(|values| !values.is_null()).map(Cow::into_owned) else {
        return run.rules(all, chosen, findings);
    };
    // Supplied values may change the request itself: its operation, and parts of its objects.
    let operation = match values["request"]["operation"].as_str().and_then(Operation::parse) {
        Some(operation @ (Operation::Update | Operation::Delete)) => operation,
        _ => request.operation,
    };
    let mut changed = |field: &str| {
        let mut object = Cow::Borrowed(request.object);
        if let Some(parts) = values.get_mut("request").and_then(|request| request.as_object_mut()?.remove(field)) {
            json::overlay(object.to_mut(), &parts);
        }
        object
    };
    let object = changed(if operation == Operation::Delete { "oldObject" } else { "object" });
    let old_object = (operation == Operation::Update).then(|| changed("oldObject"));
    if operation == Operation::Update
        && let Some(request) = values["request"].as_object_mut()
    {
        request.remove("operation");
    }
    let request = Request { object: &object, old_object: old_object.as_deref(), operation, ..request };
    let (facts, session) = (Facts::new(request), Session::new(request));
    let Run { policy, exceptions, options, .. } = run;
    Run { policy, facts: &facts, session: &session, exceptions, options, values: &values }.rules(all, chosen, findings)
}
