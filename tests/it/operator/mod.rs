//! Apps, through a real API server.

mod console;
mod counter;
mod guide;
mod library;
mod manifests;
pub mod rig;
mod stock;
