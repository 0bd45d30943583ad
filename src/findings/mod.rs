//! What audits find, and the board on which they keep it for the views.

mod board;
mod condition;
mod finding;
mod health;
pub(crate) mod status;

pub(crate) use board::Board;
pub(crate) use condition::Condition;
pub(crate) use finding::{Check, Finding, Severity};
pub(crate) use health::Health;
