//! The `preflight` module.
