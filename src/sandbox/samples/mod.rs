//! A control plane filled with samples.

use std::path::Path;

use super::{ControlPlane, Error};

/// A [`ControlPlane`] with the stock CRDs and sample objects, some healthy and some broken.
#[derive(Debug)]
pub struct Sandbox {
    plane: ControlPlane,
}

impl Sandbox {
    /// Installs missing programs, starts a control plane and fills it. `progress` is told each step in a short line.
    pub fn start(progress: impl FnMut(&str)) -> Result<Self, Error> {
        Ok(Self { plane: ControlPlane::builder().stock_crds().controller_manager().start(progress)? })
    }

    /// A self-contained kubeconfig for the user `admin`, whose context is `sandbox`.
    pub fn kubeconfig(&self) -> &Path {
        self.plane.kubeconfig()
    }
}
