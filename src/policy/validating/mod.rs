//! Policies whose rules are CEL expressions.
