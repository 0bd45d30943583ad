//! The `delivery` module.
