//! Tests of link 3.
