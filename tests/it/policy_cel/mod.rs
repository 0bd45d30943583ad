//! Tests of policy_cel.
