//! Real control planes and real terminals for the tests.
