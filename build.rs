//! Rebuilds the program when a rule or the CPU runtime changes, since their folders are embedded in it.

fn main() {
    println!("cargo::rerun-if-changed=rules");
    println!("cargo::rerun-if-changed=src/backend/cpu/runtime");
}
