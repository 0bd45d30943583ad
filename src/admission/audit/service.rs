//! Whether a webhook's Service can answer.

use super::{Facts, checks, field, when_down};
use crate::admission::backend::Backend;
use crate::admission::{Target, Webhook};
use crate::findings::{Check, Finding, Severity};

/// A URL is never called, so nothing is said of one.
pub(super) fn check(webhook: &Webhook, facts: &mut impl Facts) -> Option<Finding> {
    let Target::Service { key, port, .. } = &webhook.target else { return None };
    let (severity, consequence) = when_down(webhook);
    let down =
        |check: &'static Check, cause: String| check.finding(severity, format!("Service {key} {cause}, {consequence}"));
    let unchecked =
        |what| checks::NOT_CHECKED.finding(Severity::Unknown, format!("not checked: {what} {key} could not be read"));
    let finding = match facts.backend(key, *port) {
        Backend::External { .. } | Backend::Endpoints { ready: 1.., .. } => return None,
        Backend::NotChecked => unchecked("Service"),
        Backend::EndpointsNotChecked => unchecked("the endpoints of Service"),
        Backend::NoService => down(&checks::SERVICE_MISSING, "does not exist".into()),
        Backend::NoPort { offered } if offered.is_empty() => down(&checks::PORT_MISSING, "has no ports".into()),
        Backend::NoPort { offered } => {
            down(&checks::PORT_MISSING, format!("has no port {port}, only {}", offered.join(", ")))
        }
        Backend::Endpoints { total: 0, .. } => down(&checks::NO_ENDPOINTS, "has no endpoints".into()),
        Backend::Endpoints { total, .. } => down(&checks::NO_ENDPOINTS, format!("has 0 of {total} endpoints ready")),
    };
    Some(finding.at(field(webhook, "clientConfig.service")))
}
