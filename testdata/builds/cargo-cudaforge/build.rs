fn main() {
    let kernels = cudaforge::KernelBuilder::new().source_dir("kernels").arg("-O3").build_ptx().unwrap();
    kernels.write("src/ptx.rs").unwrap();
}
