//! Ingresses: where requests go, what is wrong on the way, and their Gateway API form.

mod model;

pub(crate) use model::Ingress;
