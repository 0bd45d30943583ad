//! Tests of policy_live.
