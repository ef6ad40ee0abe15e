//! Link 1: symbolic replay of an allocation.
