fn main() {
    cc::Build::new().cuda(true).cudart("static").flag("-arch=sm_90").file("scale.cu").compile("scale");
}
