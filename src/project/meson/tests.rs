use proptest::prelude::*;

use crate::project::testing::{diagnosis, expect};

#[test]
fn each_kind_of_fault_is_traced_to_its_line() {
    let release = |rest: &str| format!("project('p', 'cuda',\n  default_options: ['buildtype=release'])\n{rest}");
    let cases = [
        ("project('p', 'cuda')\nexecutable('a', 'k.cu') # é".into(), "k.cu None"),
        (release("executable('a', 'k.cu')"), "k.cu WrongConfiguration meson.build:2"),
        (release("add_project_arguments('-G', language: ['cuda'])\nexecutable('a', 'k.cu')"), "k.cu None"),
        (release("executable('a', 'k.cu', cpp_args: '-G')"), "k.cu WrongLanguage meson.build:3"),
        (release("executable('a', 'k.cu', link_args: '-G')"), "k.cu LinkOnly meson.build:3"),
        (
            release("f = []\nif get_option('trace')\n  f += '-G'\nendif\nlibrary('a', 'k.cu', cuda_args: f)"),
            "k.cu BehindOption meson.build:4",
        ),
        ("project('p')\nf = ['-dopt=@0@'.format('on')]\nsubdir('lib')".into(), "j.cu Undone meson.build:2"),
        (
            "project('p')\nforeach n : ['k']\n  executable(n, f'@n@.cu', cuda_args: ['-Xptxas', '-O3'])\nendforeach"
                .into(),
            "k.cu Refused meson.build:3",
        ),
        (
            "project('p')\nexecutable('a', 'k.cu',\n override_options: ['optimization=3'])".into(),
            "k.cu Unknown meson.build:3",
        ),
        ("project('p')\nif true\n".into(), "meson.build:2: expected `endif`, found the end of the file"),
        ("project('p' 'q')".into(), "meson.build:1: expected `,` or `)`, found `'q'`"),
    ];
    let cases: Vec<_> = cases.iter().map(|(text, expected): &(String, _)| (text.as_str(), *expected)).collect();
    let inner = "static_library('l', files('j.cu'), cuda_args: f)";
    let options = "option('trace', type: 'boolean', value: false)";
    expect(&cases, |top| {
        diagnosis(&[("meson.build", top), ("meson.options", options), ("lib/meson.build", inner), ("lib/j.cu", "")])
    });
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_file_causes_a_panic(text in r"(if |else|endif|foreach |endforeach|not |\+?=|[\[\](){}:,.?'é\n]|a|f'@|'k\.cu'|executable\(){0,30}") {
        diagnosis(&[("meson.build", &text)]);
    }
}
