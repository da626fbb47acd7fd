extern "C" {
    fn run_scale() -> i32;
}

pub fn run() -> i32 {
    unsafe { run_scale() }
}
