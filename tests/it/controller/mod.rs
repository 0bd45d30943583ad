//! The controller core against a real API server.

mod client;
mod events;
mod generate;
mod handlers;
mod lease;
pub mod rig;
mod status;
