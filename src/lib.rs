//! A terminal operations console for Kubernetes, and the runner and controller core under it.

#[doc(hidden)]
pub mod cli;

pub mod sandbox;

mod policy;

pub mod controller;

pub mod cluster;
pub mod runner;

mod cel;
pub mod manifest;
pub mod metrics;
