//! What a draft would do, found out without a terminal and before anything is written.
//!
//! A [`Subject`] turns an object into text and checks the text as it changes. A [`Request`] merges the text with what
//! the cluster holds now and asks the server, which gives a [`Plan`]. Only [`Plan::apply`] writes.

mod change;
mod plan;
mod problem;
mod refusal;
mod secret;
mod skeleton;
mod subject;

pub(crate) use change::{Decision, Meanwhile};
pub(crate) use plan::{Outcome, Plan, Request, Verdict};
pub(crate) use problem::{Problem, Severity};
pub(crate) use subject::{Base, Subject};
