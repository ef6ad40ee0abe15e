//! Certification of an object against its certificate.
