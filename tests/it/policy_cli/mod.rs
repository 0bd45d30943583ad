//! Tests of policy_cli.
