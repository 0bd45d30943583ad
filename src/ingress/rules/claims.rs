//! What Ingresses that share a host do to each other.

use super::{Case, Report};
use crate::cluster::Scope;
use crate::findings::{Finding, Severity};
use crate::ingress::Ingress;
use crate::ingress::checks::{CANARY_ALONE, CONFLICT, NOT_CHECKED, REGEX};
use crate::ingress::class::Flavor;
use crate::ingress::conventions::{compete, precedence};
use crate::ingress::model::Claim;

pub(super) fn check(case: &Case, report: &mut Report) {
    let (Case { ingress, class, world }, flavor) = (case, case.class.flavor);
    // The main Ingress of a canary may be in any namespace.
    let sees_all = world.peers.scope == Scope::All && world.peers.ingresses.is_complete_in("");
    for claim in ingress.claims() {
        let others = if ingress.stands_alone(flavor) { vec![] } else { world.peers.sharing(ingress, class, &claim) };
        if let Some(finding) = repeated(case, &claim).or_else(|| contested(case, &claim, &others)) {
            report.add(finding.at(claim.field()));
        }
        if ingress.is_canary(flavor) && others.iter().all(|other| other.is_canary(flavor)) {
            let finding = if sees_all {
                let message = format!("it is a canary, and no main Ingress of its class has {claim}");
                CANARY_ALONE.finding(Severity::Warning, message)
            } else {
                let message = format!("not checked: it is a canary, and no main Ingress in view has {claim}");
                NOT_CHECKED.finding(Severity::Unknown, message)
            };
            report.add(finding.at(claim.field()));
        }
    }
    for host in ingress.hosts() {
        if let Some(finding) = made_regex(case, host) {
            report.add(finding);
        }
    }
}

fn repeated(Case { ingress, class, .. }: &Case, claim: &Claim) -> Option<Finding> {
    let earlier = ingress.claims().take_while(|other| other.at < claim.at).find(|other| {
        other.is_same(claim)
            && other.backend != claim.backend
            && compete(class.flavor, (ingress, claim), (ingress, other))
    })?;
    let message = format!("it sends {claim} to both {} and {}", earlier.backend, claim.backend);
    Some(CONFLICT.finding(Severity::Warning, message))
}

fn contested(Case { ingress, class, .. }: &Case, claim: &Claim, others: &[Ingress]) -> Option<Finding> {
    let flavor = class.flavor;
    let is_rival = |other: &&Ingress| {
        other.claims().any(|theirs| theirs.is_same(claim) && compete(flavor, (ingress, claim), (other, &theirs)))
    };
    let rival = others.iter().filter(is_rival).min_by(|a, b| precedence(flavor, a, b))?;
    let (severity, outcome) = match (flavor, precedence(flavor, ingress, rival).is_lt()) {
        (Flavor::Traefik | Flavor::Other, _) => (Severity::Warning, "the controller decides which gets the requests"),
        (_, true) => (Severity::Warning, "this one gets the requests"),
        (_, false) => (Severity::Failing, "that one gets the requests"),
    };
    Some(CONFLICT.finding(severity, format!("{} also claims {claim}; {outcome}", rival.key())))
}

fn made_regex(Case { ingress, class, world }: &Case, host: &str) -> Option<Finding> {
    if ingress.forces_regex(host).is_some() || ingress.is_canary(class.flavor) {
        return None;
    }
    let (cause, annotation) = world.peers.regex_cause(ingress, class, host)?;
    // As an expression, the prefix `/` matches what it did before.
    let claim = ingress.claims().filter(|claim| claim.host == host).min_by_key(Claim::is_whole_host)?;
    let severity = if claim.is_whole_host() { Severity::Info } else { Severity::Warning };
    let message = format!("{annotation} on {cause} turns {claim} into a case-insensitive regular expression");
    Some(REGEX.finding(severity, message).at(claim.field()))
}
