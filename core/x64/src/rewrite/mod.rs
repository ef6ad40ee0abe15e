//! Applies the proved peephole rules to a listing.
