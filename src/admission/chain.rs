//! Every guard in the order in which a request meets them, and whether each is called.

use super::criteria::Judgement;
use super::policy::{self, Policy};
use super::{Call, Configuration, FailurePolicy, Phase, Request};
use crate::cluster::Kind;

#[derive(Debug, Clone)]
pub(crate) struct Chain {
    /// The mutating policies, the mutating webhooks, the validating policies and the validating webhooks.
    pub(crate) steps: Vec<Step>,
}

#[derive(Debug, Clone)]
pub(crate) struct Step {
    pub(crate) phase: Phase,
    /// The name of the webhook configuration or the policy.
    pub(crate) object: String,
    pub(crate) guard: Guard,
    pub(crate) call: Call,
    pub(crate) reason: String,
    /// The earlier steps that could change the object so that `call` is wrong.
    pub(crate) swayed_by: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) enum Guard {
    Webhook { name: String, index: usize, timeout_seconds: u32, on_failure: FailurePolicy, reinvoked: bool },
    Policy,
}

impl Chain {
    /// The API server gives up on a create, update or delete after this long, whatever the webhooks' own timeouts.
    pub(crate) const LONGEST_REQUEST_SECONDS: u32 = 34;

    /// The configurations of each phase must come in order of their names.
    pub(super) fn predict(request: &Request, configurations: &[&Configuration], policies: &[Policy]) -> Self {
        let (mut chain, kind) = (Self { steps: Vec::new() }, request.resource.kind());
        let exempt = |what| Judgement::fixed(Call::No, format!("the API server exempts {} from {what}", kind.plural()));
        for phase in Phase::ALL {
            for policy in policies.iter().filter(|policy| policy.phase == phase) {
                let judgement = if escapes_policies(kind) { exempt("policies") } else { policy.judge(request) };
                chain.add(phase, &policy.name, Guard::Policy, judgement);
            }
            for configuration in configurations.iter().filter(|configuration| configuration.phase == phase) {
                for webhook in &configuration.webhooks {
                    let guard = Guard::Webhook {
                        name: webhook.name.clone(),
                        index: webhook.index,
                        timeout_seconds: webhook.timeout_seconds,
                        on_failure: webhook.on_failure,
                        reinvoked: webhook.reinvoked,
                    };
                    let judgement = match escapes_webhooks(kind) {
                        true => exempt("webhooks"),
                        false => webhook.criteria.judge(request, webhook.on_failure),
                    };
                    chain.add(phase, &configuration.name, guard, judgement);
                }
            }
        }
        chain.end_at_refusal();
        chain
    }

    fn add(&mut self, phase: Phase, object: &str, guard: Guard, Judgement { call, reason, mutable }: Judgement) {
        let earlier = self.steps.iter().take_while(|step| mutable && step.phase == Phase::Mutating);
        let swayed_by = earlier.filter(|step| step.is_called()).map(|step| step.name().to_owned()).collect();
        self.steps.push(Step { phase, object: object.to_owned(), guard, call, reason, swayed_by });
    }

    /// The API server picks all the validating webhooks before it calls any, so a refusal there spares them all.
    fn end_at_refusal(&mut self) {
        let Some((at, refusal)) = self.steps.iter().enumerate().find(|(_, step)| step.call == Call::Refusal) else {
            return;
        };
        let (reason, phase) = (format!("the request is refused at {}", refusal.name()), refusal.phase);
        for (index, step) in self.steps.iter_mut().enumerate().filter(|(_, step)| step.call != Call::No) {
            if index > at || index < at && phase == Phase::Validating && step.phase == phase && step.is_webhook() {
                (step.call, step.reason) = (Call::No, reason.clone());
            }
        }
    }

    /// How long the request waits if every webhook that may be called takes its whole timeout.
    ///
    /// Mutating webhooks are called one after another, some of them twice, and validating ones all at once.
    pub(crate) fn worst_delay_seconds(&self) -> u32 {
        let waits = |phase| {
            let possible = move |step: &&Step| step.phase == phase && (step.is_called() || !step.swayed_by.is_empty());
            self.steps.iter().filter(possible).map(|step| match step.guard {
                Guard::Webhook { timeout_seconds, reinvoked, .. } => {
                    timeout_seconds.saturating_mul(1 + u32::from(reinvoked))
                }
                Guard::Policy => 0,
            })
        };
        waits(Phase::Mutating).chain(waits(Phase::Validating).max()).fold(0, u32::saturating_add)
    }
}

impl Step {
    /// The webhook's name, or the policy's.
    pub(crate) fn name(&self) -> &str {
        if let Guard::Webhook { name, .. } = &self.guard { name } else { &self.object }
    }

    pub(crate) fn is_webhook(&self) -> bool {
        matches!(self.guard, Guard::Webhook { .. })
    }

    /// What cannot be ruled out counts as called.
    pub(crate) fn is_called(&self) -> bool {
        matches!(self.call, Call::Yes | Call::Perhaps)
    }

    /// The kind of the object that it stands in.
    pub(crate) fn kind(&self) -> Kind {
        let [policies, _] = policy::kinds(self.phase);
        if self.is_webhook() { self.phase.kind() } else { policies }
    }
}

fn is_policy_kind(kind: &Kind) -> bool {
    Phase::ALL
        .into_iter()
        .flat_map(policy::kinds)
        .any(|known| (known.group(), known.name()) == (kind.group(), kind.name()))
}

/// No guard can keep itself from being repaired.
fn escapes_webhooks(kind: &Kind) -> bool {
    Phase::of(kind).is_some() || is_policy_kind(kind)
}

/// Reviews are questions, which the API server does not store.
fn escapes_policies(kind: &Kind) -> bool {
    is_policy_kind(kind) || matches!(kind.group(), "authentication.k8s.io" | "authorization.k8s.io")
}
