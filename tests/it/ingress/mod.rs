//! Tests of ingress.
