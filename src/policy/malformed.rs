//! Why a policy document cannot be compiled.

use crate::manifest::FieldPath;

/// A fault in a policy, an exception or a binding, at a field of that document.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{path}: {cause}")]
pub(crate) struct Malformed {
    pub path: FieldPath,
    pub cause: String,
}
