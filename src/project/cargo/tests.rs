use std::fs;

use super::*;
use crate::{
    base::level::DebugLevel,
    project::{
        blame,
        testing::{diagnosis, expect, project},
    },
};

const PACKAGE: &str = "[package]\nname = 'p'\n[features]\ncuda = []\ntrace = []\n[workspace]\n";
const WITH_CC: &str = "fn main() { cc::Build::new().cuda(true).file(\"k.cu\").compile(\"k\"); }";

#[test]
fn scripts_are_followed_to_the_flags_that_nvcc_gets() {
    let nvcc = |code: &str| {
        format!(
            "use std::{{env, process::Command}}; fn main() {{ let mut c = Command::new(\"nvcc\");\n{code}\n\
             c.args([\"-c\", \"k.cu\", \"-o\"]).arg(format!(\"{{}}/k.o\", env::var(\"OUT_DIR\").unwrap())).status(); }}"
        )
    };
    let cases = [
        ("", "k.cu NeverRequested build.rs:1"),
        (r#"if env::var("DEBUG").as_deref() == Ok("true") { c.arg("-G"); }"#, "k.cu None"),
        (r#"if cfg!(debug_assertions) { c.arg("-G"); } else { c.arg("-O3"); }"#, "k.cu None"),
        (
            r#"c.args(match env::var("PROFILE").unwrap().as_str() { "release" => vec!["-O3"], _ => vec!["-G"] });"#,
            "k.cu None",
        ),
        (r#"if env::var("PROFILE").unwrap() != "debug" { c.arg("-G"); }"#, "k.cu WrongConfiguration build.rs:2"),
        (r#"if env::var("DEBUG").unwrap() == "1" { c.arg("-G"); }"#, "k.cu NotReached build.rs:2"),
        (r#"if env::var("K_DEBUG").is_ok_and(|v| v == "1") { c.arg("-G"); }"#, "k.cu BehindOption build.rs:2"),
        (r#"#[cfg(feature = "trace")] c.arg("-G");"#, "k.cu BehindOption build.rs:2"),
        (
            r#"fn add(c: &mut Command) { for f in FLAGS { c.arg(f); } } const FLAGS: &[&str] = &["-G"]; add(&mut c);"#,
            "k.cu None",
        ),
        (r#"let mut f = vec!["-G"]; f = vec!["-O3"]; c.args(&f);"#, "k.cu Overwritten build.rs:2"),
        (r#"c.arg("-g -G");"#, "k.cu JoinedFlags build.rs:2"),
        (r#"c.args(["-Xcompiler", "-G"]);"#, "k.cu WrongLanguage build.rs:2"),
        (r#"c.args(["-G", "-dopt=on"]);"#, "k.cu Undone build.rs:2"),
        (r#"// c.arg("-G");"#, "k.cu OnlyInComment build.rs:2"),
        (r#"if probe::gpu() { c.arg("-G"); }"#, "k.cu Unknown build.rs:2"),
        (r#"helper::add(&mut c);"#, "k.cu Unknown build.rs:2"),
        (r#"c.arg(format!("-arch={}", probe::gpu()));"#, "k.cu NeverRequested build.rs:1"),
        ("fn f() { f() } f();", "build.rs:2: this calls itself, or nests over 200 deep"),
        (
            "let = ;",
            "build.rs:2: expected one of: identifier, `::`, `<`, `_`, literal, `const`, `ref`, `mut`, `&`, parentheses, square brackets, `..`, `const`",
        ),
    ];
    expect(&cases, |code| {
        let mark = if code.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        let script = format!("{mark}{}", nvcc(&code[mark.len()..]));
        diagnosis(&[(MANIFEST, PACKAGE), ("src/lib.rs", ""), ("build.rs", &script)])
    });
}

#[test]
fn each_crate_passes_on_what_it_really_does() {
    let cases = [
        (WITH_CC, "k.cu None"),
        (
            "fn main() { let mut b = cc::Build::new(); b.cuda(true)\n.debug(false); b.file(\"k.cu\").compile(\"k\"); }",
            "k.cu Overwritten build.rs:2",
        ),
        (
            "fn main() { cc::Build::new().compiler(\"nvcc\").file(\"k.cu\").compile(\"k\"); }",
            "k.cu NeverRequested build.rs:1",
        ),
        (
            "#[cfg(feature = \"cuda\")] fn main() { cc::Build::new().cuda(true).files(x::all()).compile(\"k\"); }",
            "k.cu None; j.cu None",
        ),
        (
            "fn main() { bindgen_cuda::Builder::default().arg(\"-O3\").build_ptx().unwrap(); }",
            "j.cu NeverRequested build.rs:1",
        ),
        (
            "use cudaforge::KernelBuilder; fn main() { KernelBuilder::new().source_glob(\"*.cu\").arg(\"-G\").build_lib(\"k\")?; }",
            "k.cu None",
        ),
        ("fn main() { let mut b = shared::builder();\nb.file(\"k.cu\").compile(\"k\"); }", "k.cu Unknown build.rs:1"),
        ("fn main() { cuda_builder::CudaBuilder::new(\"gpu\").build().unwrap(); }", "lib.rs ToolchainLimit build.rs:1"),
    ];
    expect(&cases, |script| {
        diagnosis(&[(MANIFEST, PACKAGE), ("src/lib.rs", ""), ("src/j.cu", ""), ("build.rs", script)])
    });
}

#[test]
fn the_packages_own_debug_setting_decides() {
    let cases = [
        ("[profile.dev]\ndebug = 0|", "k.cu ProfileWithoutDebug Cargo.toml:8"),
        ("[profile.dev]\ndebug = 'line-tables-only'|", "k.cu None"),
        ("[profile.dev.package.p]\ndebug = false|[profile.dev]\ndebug = true", "k.cu ProfileWithoutDebug Cargo.toml:8"),
        ("[profile.dev.package.'*']\ndebug = false\n[profile.dev.build-override]\ndebug = false|", "k.cu None"),
        ("[profile.dev]\ndebug = true|\nprofile.dev.debug = false", "k.cu ProfileWithoutDebug .cargo/config.toml:2"),
        ("[profile.dev]\ndebug = false|[env]\nNVCC_APPEND_FLAGS = '-G'", "k.cu None"),
    ];
    expect(&cases, |both| {
        let (manifest, config) = both.trim_start_matches('\u{feff}').split_once('|').unwrap();
        let manifest = format!("{PACKAGE}{manifest}");
        diagnosis(&[(MANIFEST, &manifest), (".cargo/config.toml", config), ("src/lib.rs", ""), ("build.rs", WITH_CC)])
    });
}

#[test]
fn a_copied_program_is_judged_by_the_profile_that_built_it() {
    let manifest = format!(
        "{PACKAGE}[profile.release.package.p]\ndebug = false\n[profile.fast]\ninherits = 'release'\ndebug = true"
    );
    let built = [
        ("out/fast/.fingerprint/x", ""),
        ("out/fast/p", "fast"),
        ("out/debug/.fingerprint/x", ""),
        ("out/debug/p", "slow"),
    ];
    let folder = project(&[&built[..], &[(MANIFEST, &manifest), ("src/lib.rs", ""), ("build.rs", WITH_CC)]].concat());
    let (source, program) = (paths::real(folder.path().join("k.cu")), folder.path().join("copy"));
    fs::write(&program, "fast").unwrap();
    let inquiry =
        Inquiry { source: Some(&source), program: Some(&program), built: Some(DebugLevel::None), ..Inquiry::default() };
    let unit = blame::from_build_files(inquiry).unwrap().remove(0);
    assert_eq!((unit.configuration.as_deref(), unit.cause.at.unwrap().line), (Some("fast"), Some(8)));
}

#[test]
fn the_checkouts_toolchain_and_wrappers_are_not_used() {
    let config = "[build]\nrustc = './absent'\nrustc-wrapper = './absent'";
    let toolchain = "[toolchain]\npath = '/absent'";
    let own = [(".cargo/config.toml", config), ("rust-toolchain.toml", toolchain)];
    assert_eq!(
        diagnosis(&[&own[..], &[(MANIFEST, PACKAGE), ("src/lib.rs", ""), ("build.rs", WITH_CC)]].concat()),
        "k.cu None"
    );
}
