//! It is here so that Cargo gives this crate an `OUT_DIR`, in which `src/program.rs` may build gradsmith.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
}
