//! Tests of the collector as a whole.
