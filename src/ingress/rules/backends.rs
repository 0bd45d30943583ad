//! Whether each backend leads to a ready endpoint.

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{Case, Report};
use crate::admission::backend::Backend;
use crate::findings::{Finding, Severity};
use crate::ingress::checks::{ACTION_MISSING, NO_ENDPOINTS, PORT_MISSING, SERVICE_MISSING};
use crate::ingress::class::Flavor;
use crate::ingress::conventions::ALB;
use crate::ingress::model::ServiceBackend;
use crate::manifest::FieldPath;

pub(super) fn check(case: &Case, report: &mut Report) {
    let ingress = case.ingress;
    if ingress.redirect(case.class.flavor).is_some() {
        return;
    }
    let mut seen = Vec::new();
    for (backend, claim) in ingress.backends() {
        let Some(service) = backend.service.as_ref().filter(|service| !seen.contains(service)) else { continue };
        seen.push(service);
        let finding = match backend.action().map(|action| format!("actions.{action}")) {
            Some(name) if ingress.setting(ALB, &name).is_some() => None,
            Some(name) => {
                Some(ACTION_MISSING.finding(Severity::Failing, format!("there is no annotation {ALB}/{name}")))
            }
            None => check_service(case, service, report),
        };
        if let Some(finding) = finding {
            let field = claim.map_or_else(|| FieldPath::parse("spec.defaultBackend"), |it| it.field().key("backend"));
            report.add(finding.at(field));
        }
    }
}

fn check_service(case: &Case, service: &ServiceBackend, report: &mut Report) -> Option<Finding> {
    let ServiceBackend { name, port } = service;
    Some(match case.world.resolve(case.ingress, service) {
        Backend::NoService => SERVICE_MISSING.finding(Severity::Failing, format!("Service {name} does not exist")),
        Backend::NoPort { offered } => {
            let offered = if offered.is_empty() { "none".into() } else { offered.join(", ") };
            let message = format!("Service {name} has no port {port}; it has {offered}");
            match case.class.flavor == Flavor::Nginx && is_target_port(case, service) {
                true => PORT_MISSING.finding(Severity::Warning, message + ". Only ingress-nginx accepts a targetPort"),
                false => PORT_MISSING.finding(Severity::Failing, message),
            }
        }
        Backend::Endpoints { ready: 0, total } => {
            // A canary is commonly scaled to nothing between releases.
            let idle = case.ingress.is_canary(case.class.flavor) && case.ingress.canary_share().0 == 0;
            let message = match total {
                0 => format!("Service {name} has no endpoints for port {port}"),
                _ => format!("Service {name} has no ready endpoint for port {port}: 0 of {total}"),
            };
            NO_ENDPOINTS.finding(if idle { Severity::Info } else { Severity::Failing }, message)
        }
        Backend::NotChecked => {
            report.not_checked("Services");
            return None;
        }
        Backend::EndpointsNotChecked => {
            report.not_checked("EndpointSlices");
            return None;
        }
        Backend::Endpoints { .. } | Backend::External { .. } => return None,
    })
}

fn is_target_port(case: &Case, ServiceBackend { name, port }: &ServiceBackend) -> bool {
    let wanted = port.number.map_or_else(|| IntOrString::String(port.to_string()), IntOrString::Int);
    let service = case.world.services.get(&case.ingress.beside(name)).and_then(|found| found.parse::<Service>().ok());
    let ports = service.and_then(|service| service.spec?.ports).unwrap_or_default();
    ports.iter().any(|offered| offered.target_port.as_ref() == Some(&wanted))
}
