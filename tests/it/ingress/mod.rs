//! The Ingress view and audit, `route`, `convert` and the Gateway API controller.

mod audit;
mod console;
mod convert;
mod gateway;
mod route;
mod site;
