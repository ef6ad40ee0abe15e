//! Threads whose heaps suit one short compilation.
//!
//! A compilation touches each page of its heap for the first time, and the faults take about 7% of its time. Huge pages
//! save nearly all of them.

use std::num::NonZeroUsize;

use anyhow::{Context, Result};

/// Runs `work` in a pool of `jobs` such threads, or of one for each core. This thread is one of them: if it is the only
/// one, the C library's allocator takes no locks.
pub fn in_pool<T: Send>(jobs: Option<NonZeroUsize>, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads(jobs.map_or(0, NonZeroUsize::get));
    ask_for_huge_pages();
    pool.start_handler(|_| ask_for_huge_pages())
        .use_current_thread()
        .build()
        .context("cannot start the threads")?
        .install(work)
}

/// glibc has no call for this. So it is told to keep what is freed, and is given back one large block with the advice.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "tunes the C library's allocator")]
fn ask_for_huge_pages() {
    /// The most that glibc will serve from a heap and not by a mapping of its own.
    const LARGEST: usize = 32 << 20;
    const HUGE_PAGE: usize = 2 << 20;
    // SAFETY: the advice covers only the block that was just allocated, and changes no contents. All of it may fail.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST as i32);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGEST as i32);
        let block = std::hint::black_box(libc::malloc(LARGEST - HUGE_PAGE));
        if !block.is_null() {
            let start = block.byte_add(block.cast::<u8>().align_offset(HUGE_PAGE));
            libc::madvise(start, LARGEST - 2 * HUGE_PAGE, libc::MADV_HUGEPAGE);
            libc::free(block);
        }
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
fn ask_for_huge_pages() {}
