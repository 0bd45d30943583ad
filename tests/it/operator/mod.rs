//! Tests of operator.
