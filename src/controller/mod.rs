//! The controller core.
