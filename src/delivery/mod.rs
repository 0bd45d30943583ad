//! Kurator Applications: one plan, and two engines that carry it out. `docs/applications.md` has the rules.

pub(crate) mod actions;
pub(crate) mod api;
#[cfg(test)]
mod fixtures;
mod fleet;
mod inventory;
mod marks;
mod plan;
mod report;
mod validate;

pub(crate) use api::Application;
pub(crate) use fleet::{FleetError, Fleets, Member, Roster, Target};
pub(crate) use inventory::{ObjectId, inventory};
pub(crate) use marks::Engine;
pub(crate) use plan::{Plan, Sync};
pub(crate) use report::Report;
pub(crate) use validate::{Problem, validate};
