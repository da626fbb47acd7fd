#[test]
fn the_kernel_runs() {
    assert_eq!(kernels::run(), 0);
}
