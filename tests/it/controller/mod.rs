//! The controller core against a real API server.

mod client;
mod events;
mod generate;
mod handlers;
mod lease;
mod rig;
mod status;
