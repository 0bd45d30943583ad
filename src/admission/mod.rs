//! The `admission` module.
