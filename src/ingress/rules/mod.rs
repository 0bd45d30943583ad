//! What is wrong with one Ingress.

mod backends;
mod certificates;
mod claims;

use jiff::Timestamp;

use super::checks::{CLASS_MISSING, CLASS_UNSET, NOT_CHECKED};
use super::{Class, Ingress, Standing, World, class, gateway};
use crate::findings::{Finding, Severity};
use crate::manifest::FieldPath;

#[derive(Default)]
pub(crate) struct Report {
    pub(crate) findings: Vec<Finding>,
    /// When the findings change even if no object does.
    pub(super) until: Option<Timestamp>,
}

/// One Ingress under examination.
struct Case<'a> {
    ingress: &'a Ingress,
    class: Class,
    world: &'a World,
}

/// The findings on an Ingress, which need not be stored.
pub(crate) fn check(ingress: &Ingress, world: &World, now: Timestamp) -> Report {
    let (case, mut report) = (Case { ingress, class: world.peers.class_of(ingress), world }, Report::default());
    check_class(&case, &mut report);
    backends::check(&case, &mut report);
    certificates::check(&case, now, &mut report);
    claims::check(&case, &mut report);
    if ingress.annotation(gateway::OPT_IN).is_some() {
        gateway::migration(ingress, world).gaps.into_iter().for_each(|gap| report.add(gap));
    }
    report
}

impl Report {
    /// The same thing is said once, at the first field that it is true of.
    fn add(&mut self, finding: Finding) {
        if self.findings.iter().all(|known| known.message != finding.message) {
            self.findings.push(finding);
        }
    }

    fn not_checked(&mut self, kinds: &str) {
        self.add(not_checked(kinds));
    }
}

pub(super) fn not_checked(kinds: &str) -> Finding {
    NOT_CHECKED.finding(Severity::Unknown, format!("not checked: {kinds} could not be read"))
}

fn check_class(Case { ingress, class, world }: &Case, report: &mut Report) {
    // One that has moved to a Gateway needs no class. An address shows that some controller has taken it.
    let (migrated, has_address) = (ingress.annotation(gateway::OPT_IN).is_some(), !ingress.addresses().is_empty());
    let finding = match class.standing {
        Standing::Missing => {
            let severity = if migrated { Severity::Info } else { Severity::Failing };
            CLASS_MISSING.finding(severity, format!("IngressClass {} does not exist", class.name))
        }
        Standing::Unset if !migrated && !has_address && !class::has_traefik(&world.peers.classes) => {
            CLASS_UNSET.finding(Severity::Warning, "it names no class, and no IngressClass is the default")
        }
        Standing::NotChecked => return report.not_checked("IngressClasses"),
        _ => return,
    };
    report.add(finding.at(FieldPath::root().key("spec").key("ingressClassName")));
}
