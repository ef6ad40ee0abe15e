//! Tests of the simulator that need no compiler of ours.

mod processors;
