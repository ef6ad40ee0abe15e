//! Compiles only while the allocator and all that it depends on do without `std`, which would
//! bring a second panic handler.
#![no_std]

extern crate regcert_alloc;

#[panic_handler]
fn halt(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
