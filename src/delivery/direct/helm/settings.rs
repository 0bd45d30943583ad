//! What a Helm policy means for one sync, before any cluster is asked.

use super::program::DEFAULT_TIMEOUT;
use crate::delivery::{
    Application, Engine, Sync,
    api::{Action, Helm, Span, names},
    direct::record::{Failures, Release, Uninstall},
    fault::Fault,
    marks::{hex, shorten},
};

/// Helm's limit.
const NAME_LIMIT: usize = 53;

/// Its name is the one that Flux would give it, so that either engine finds the other's release.
pub(in crate::delivery::direct) fn release(application: &Application, sync: &Sync, spec: &Helm) -> Release {
    use sha2::Digest;
    let name = spec.release_name.clone().unwrap_or_else(|| {
        let name = spec
            .target_namespace
            .as_ref()
            .map_or_else(|| sync.name.clone(), |target| format!("{target}-{}", sync.name));
        match name.get(..40).filter(|_| name.len() > NAME_LIMIT) {
            Some(start) if !start.ends_with('.') => format!("{start}-{:.12}", hex(&sha2::Sha256::digest(&name))),
            _ => shorten(&name, NAME_LIMIT),
        }
    });
    let uninstall = Uninstall {
        hooks: !spec.uninstall.disable_hooks,
        wait: !spec.uninstall.disable_wait,
        keep_history: spec.uninstall.keep_history,
        timeout_seconds: Span::limit(spec.uninstall.timeout, spec.schedule.limit(DEFAULT_TIMEOUT)).as_secs().max(1),
    };
    let namespace = spec.target_namespace.as_deref().unwrap_or(application.key.namespace()).to_owned();
    Release {
        namespace,
        name,
        service_account: spec.service_account_name.clone(),
        uninstall,
        failures: Failures::default(),
    }
}

pub(in crate::delivery::direct) fn check(application: &Application, sync: &Sync, spec: &Helm) -> Result<(), Fault> {
    let mut fields = application.unknown_policy_fields(sync.policy);
    // Each run of the program has a client of its own, which satisfies either value.
    fields.extend(names("helm", &spec.other).filter(|name| name != "helm.persistentClient"));
    fields.extend(names("helm.chart", &spec.chart.other).chain(names("helm.chart.spec", &spec.chart.spec.other)));
    fields.extend(spec.values_from.iter().flat_map(|one| names("helm.valuesFrom", &one.other)));
    fields.extend(spec.depends_on.iter().flat_map(|one| names("helm.dependsOn", &one.other)));
    let actions = [
        ("install", &spec.install),
        ("upgrade", &spec.upgrade),
        ("rollback", &spec.rollback),
        ("uninstall", &spec.uninstall),
    ];
    for (name, Action { other, remediation, .. }) in actions {
        let asked = other.iter().filter(|(field, value)| *field != "recreate" || **value != false);
        fields.extend(asked.map(|(field, _)| format!("helm.{name}.{field}")));
        // An Application cannot ask for tests, so there are no failures of them to ignore.
        let asked = remediation.other.keys().filter(|field| *field != "ignoreTestFailures");
        fields.extend(asked.map(|field| format!("helm.{name}.remediation.{field}")));
    }
    Fault::unless_honoured(Engine::Direct, fields)
}
