//! Why a source or a sync is not ready.

use std::fmt::Display;

use super::api::{Observed, PRUNE_HELD, READY, Truth};

/// The `reason` of a condition. Where Flux has a word for it, it is Flux's.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reason {
    InvalidSpec,
    UnsupportedField,
    FleetUnreadable,
    ClusterUnreachable,
    ProgramMissing,
    NotOwned,
    ChildRefused,
    AuthenticationFailed,
    FetchFailed,
    ArtifactFailed,
    BuildFailed,
    DependencyNotReady,
    ReconciliationFailed,
    PruneFailed,
    PruneHeld,
    ValuesFailed,
    InstallFailed,
    UpgradeFailed,
    UninstallFailed,
    TimedOut,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[error("{message}")]
pub(super) struct Fault {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub fn fault(self, message: impl Display) -> Fault {
        Fault { reason: self, message: message.to_string() }
    }

    /// For `map_err`: the error, with its causes, after what was being done.
    pub fn during<E: std::error::Error>(self, action: impl Display) -> impl FnOnce(E) -> Fault {
        move |error| {
            let mut message = format!("cannot {action}: {error}");
            for cause in std::iter::successors(error.source(), |cause| cause.source()).map(ToString::to_string) {
                if !message.contains(&cause) {
                    message = format!("{message}: {cause}");
                }
            }
            self.fault(message)
        }
    }

    pub fn word(self) -> String {
        format!("{self:?}")
    }
}

impl Fault {
    /// Fails, naming them all, if there are any of these fields.
    pub fn unless_honoured(engine: super::Engine, fields: Vec<String>) -> Result<(), Self> {
        match fields.is_empty() {
            true => Ok(()),
            false => Err(Reason::UnsupportedField
                .fault(format!("stopped, because the {engine} engine does not handle {}", fields.join(", ")))),
        }
    }

    /// All of these in one, if there are any.
    pub fn of_all(reason: Reason, causes: &[impl Display]) -> Option<Self> {
        const SHOWN: usize = 5;
        let mut parts: Vec<_> = causes.iter().take(SHOWN).map(ToString::to_string).collect();
        parts.extend((causes.len() > SHOWN).then(|| format!("and {} more", causes.len() - SHOWN)));
        (!causes.is_empty()).then(|| reason.fault(parts.join("; ")))
    }
}

impl Observed {
    pub(super) fn fail(&mut self, fault: &Fault) {
        self.set(READY, Truth::False, &fault.reason.word(), &fault.message);
        match fault.reason {
            Reason::PruneHeld => _ = self.set(PRUNE_HELD, Truth::True, PRUNE_HELD, &fault.message),
            _ => self.unset(PRUNE_HELD),
        }
    }

    pub(super) fn progress(&mut self, message: &str) {
        self.set(READY, Truth::Unknown, "Progressing", message);
    }
}
