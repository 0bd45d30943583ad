//! Ingresses: where requests go, what is wrong on the way, and their Gateway API form.
//!
//! The rules ([`check`], [`route`], [`gateway::migration`]) take any [`Ingress`], stored or drafted, and read the rest
//! from stores without waiting. A draft takes the place of the stored Ingress of its name.

pub(crate) mod audit;
mod checks;
mod class;
mod conventions;
mod convert;
pub(crate) mod gateway;
mod host;
mod model;
mod peers;
mod route;
mod rules;
mod tls;
mod world;

pub(crate) use class::{Class, Standing};
pub(crate) use convert::to_v1;
pub(crate) use model::{Backend, Ingress};
pub(crate) use peers::Peers;
pub(crate) use route::{Candidate, Decision, Request, route};
pub(crate) use rules::check;
pub(crate) use tls::{Served, Validity};
pub(crate) use world::{Shared, World};
