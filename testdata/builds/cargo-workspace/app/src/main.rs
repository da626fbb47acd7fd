fn main() {
    let words = std::env::args().count();
    println!("{words} words");
    #[cfg(feature = "gpu")]
    kernels::run();
}
