//! Admission webhooks: which are registered, which a request meets, and what is wrong with them.
//!
//! [`Criteria`](criteria::Criteria), [`Chain`] and [`audit::findings`] are pure. [`Manager`], [`Lookups`] and
//! [`Forecast`] feed them from watches.

pub(crate) mod audit;
pub(crate) mod backend;
pub(crate) mod certificate;
mod chain;
mod condition;
mod criteria;
mod forecast;
pub(crate) mod initializers;
mod lookups;
mod manager;
pub(crate) mod outage;
mod policy;
mod request;
mod requirement;
mod rule;
mod selector;
mod webhook;

pub(crate) use chain::{Chain, Guard, Step};
pub(crate) use criteria::Call;
pub(crate) use forecast::{Forecast, Prediction, who_am_i};
pub(crate) use lookups::Lookups;
pub(crate) use manager::Manager;
pub(crate) use request::{Operation, Request};
pub(crate) use requirement::Requirement;
pub(crate) use rule::{Address, Rule};
pub(crate) use selector::Labels;
pub(crate) use webhook::{Configuration, FailurePolicy, Phase, Target, Webhook};
