//! Admission webhooks: which are registered, which a request meets, and what is wrong with them.

pub(crate) mod backend;
pub(crate) mod certificate;
