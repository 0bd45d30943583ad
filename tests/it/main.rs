//! Every integration test, in one binary because each binary costs a link.

mod support;

mod cluster;
mod console;
mod controller;
mod edit;
mod manifest;
mod policy_cel;
mod policy_cli;
mod sandbox;
