//! The `operator` module.
