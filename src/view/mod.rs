//! What the console and `get` show: tables of rows, and pages of text. Nothing here knows the terminal.
//!
//! A [`Model`] turns changes in the stores into changes of rows, a [`Table`] keeps those sorted and filtered, and a
//! [`Sheet`] keeps a [`Page`] current. Each subject has a folder.

pub(crate) mod applications;
mod conditions;
pub(crate) mod dependants;
mod details;
mod filter;
mod id;
pub(crate) mod ingress;
pub(crate) mod journal;
mod kind;
pub(crate) mod logs;
pub(crate) mod metrics;
mod model;
mod overview;
mod page;
pub(crate) mod policies;
pub(crate) mod routes;
mod row;
pub(crate) mod runners;
mod sources;
mod table;
pub(crate) mod text;
pub(crate) mod webhooks;
mod yaml;

pub(crate) use details::{Details, Facet};
pub(crate) use filter::Filter;
pub(crate) use id::{Link, ViewId};
pub(crate) use model::{Change, Emitted, Input, Model};
pub(crate) use page::{Line, Page, Sheet, Tone};
pub(crate) use row::{Column, Role, Row, RowId};
pub(crate) use sources::{Fetch, Followed, Sources};
pub(crate) use table::{Sort, SortKey, Table};
pub(crate) use yaml::Yaml;
