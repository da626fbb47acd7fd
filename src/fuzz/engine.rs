//! The functions that libFuzzer calls.

use std::{env, ffi::c_int, fs, slice, sync::LazyLock};

use super::FuzzTarget;

static CHOSEN: LazyLock<&FuzzTarget> =
    LazyLock::new(|| FuzzTarget::named(&env::var("CUBREAK_FUZZ").unwrap_or_default()));

/// Writes the target's examples to `corpus/` and its keywords to `words`.
#[unsafe(export_name = "LLVMFuzzerInitialize")]
extern "C" fn initialize(_: *mut c_int, _: *mut ()) -> c_int {
    fs::create_dir_all("corpus").unwrap();
    for (number, example) in (CHOSEN.examples)().iter().enumerate() {
        fs::write(format!("corpus/example-{number}"), example).unwrap();
    }
    let words = CHOSEN.words.split_whitespace().map(|word| format!("\"{}\"\n", word.as_bytes().escape_ascii()));
    fs::write("words", words.collect::<String>()).unwrap();
    // SAFETY: `raise` may be called in a signal handler.
    unsafe { libc::signal(libc::SIGXCPU, finish as *const () as usize) };
    0
}

/// libFuzzer's own limit is on wall time, which says little on a busy machine.
extern "C" fn finish(_: c_int) {
    // SAFETY: libFuzzer handles this signal, by printing its totals and exiting.
    unsafe { libc::raise(libc::SIGUSR1) };
}

#[unsafe(export_name = "LLVMFuzzerTestOneInput")]
unsafe extern "C" fn test_one_input(start: *const u8, length: usize) -> c_int {
    // SAFETY: libFuzzer passes a live buffer of this length.
    (CHOSEN.run)(unsafe { slice::from_raw_parts(start, length) });
    0
}
