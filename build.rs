//! Rebuilds the program when a rule changes, since `rules/` is embedded in it.

fn main() {
    println!("cargo::rerun-if-changed=rules");
}
