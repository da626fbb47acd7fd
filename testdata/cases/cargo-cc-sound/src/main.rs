extern "C" {
    fn run_blend() -> i32;
}

fn main() {
    std::process::exit(unsafe { run_blend() });
}
