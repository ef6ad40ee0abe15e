//! Arithmetic for the interpreter and the emulated library. None of it is shared with the compiler.

pub(crate) mod float;

/// The little-endian number in at most 16 bytes.
pub(crate) fn from_bytes(bytes: &[u8]) -> u128 {
    let mut all = [0; 16];
    all[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(all)
}

/// A mask of `width` bits, from 1 to 128.
pub(crate) fn low_bits(width: u32) -> u128 {
    u128::MAX >> (128 - width)
}

/// The low `width` bits, as a signed number.
pub(crate) fn sign_extend(bits: u128, width: u32) -> i128 {
    (bits << (128 - width)) as i128 >> (128 - width)
}
