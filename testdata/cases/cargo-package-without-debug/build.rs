fn main() {
    cc::Build::new().cuda(true).flag("-arch=sm_90").file("blend.cu").compile("blend");
    println!("cargo:rerun-if-changed=blend.cu");
}
