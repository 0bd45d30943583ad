//! Connection, discovery, watches and the writer, against a real API server.

mod connection;
mod discovery;
mod get;
mod plugins;
pub mod rig;
mod watches;
mod writer;
