fn main() {
    kernels::run();
}
