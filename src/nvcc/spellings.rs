//! Which options exist, what else they are called, and whether they take a value.

use super::Dialect;

/// An option: the name that the rest of the code uses, then its other spellings.
type Names = &'static [&'static str];

const NVCC_SWITCHES: &[Names] = &[
    &["-G", "--device-debug"],
    &["-g", "--debug"],
    &["-lineinfo", "--generate-line-info"],
    &["-dlto", "--dlink-time-opt", "-lto", "--lto"],
    &["-gen-opt-lto", "--gen-opt-lto"],
    &["-c", "--compile"],
    &["-dc", "--device-c"],
    &["-dw", "--device-w"],
    &["-dlink", "--device-link"],
    &["-link", "--link"],
    &["-lib", "--lib"],
    &["-ltoir", "--ltoir"],
    &["-cubin", "--cubin"],
    &["-fatbin", "--fatbin"],
    &["-ptx", "--ptx"],
    &["-optix-ir", "--optix-ir"],
    &["-objtemp", "--objdir-as-tempdir"],
    &["-shared", "--shared"],
    &["-E", "--preprocess"],
    &["-M", "--generate-dependencies"],
    &["-MM", "--generate-nonsystem-dependencies"],
    &["-MD", "--generate-dependencies-with-compile"],
    &["-MMD", "--generate-nonsystem-dependencies-with-compile"],
    &["-MP", "--generate-dependency-targets"],
    &["-keep", "--keep", "-save-temps", "--save-temps"],
];

const NVCC_VALUED: &[Names] = &[
    &["-o", "--output-file"],
    &["-MF", "--dependency-output"],
    &["-MT", "--dependency-target-name"],
    &["-include", "--pre-include"],
    &["-l", "--library"],
    &["-D", "--define-macro"],
    &["-U", "--undefine-macro"],
    &["-I", "--include-path"],
    &["-isystem", "--system-include"],
    &["-L", "--library-path"],
    &["-odir", "--output-directory"],
    &["-ccbin", "--compiler-bindir"],
    &["-arbin", "--archiver-binary"],
    &["-cudart", "--cudart"],
    &["-cudadevrt", "--cudadevrt"],
    &["-ldir", "--libdevice-directory"],
    &["-target-dir", "--target-directory"],
    &["-opt-info", "--optimization-info"],
    &["-O", "--optimize"],
    &["-Ofc", "--Ofast-compile"],
    &["-dopt", "--dopt"],
    &["-ftemplate-backtrace-limit", "--ftemplate-backtrace-limit"],
    &["-ftemplate-depth", "--ftemplate-depth"],
    &["-x", "--x"],
    &["-std", "--std"],
    &["--machine"],
    &["-Xcompiler", "--compiler-options"],
    &["-Xlinker", "--linker-options"],
    &["-Xarchive", "--archive-options"],
    &["-Xptxas", "--ptxas-options"],
    &["-Xnvlink", "--nvlink-options"],
    &["-Xcicc", "--cicc-options"],
    &["-Xfatbin", "--fatbin-options"],
    &["-Xcudafe", "--cudafe-options"],
    &["-static-global-template-stub", "--static-global-template-stub"],
    &["-device-entity-has-hidden-visibility", "--device-entity-has-hidden-visibility"],
    &["-t", "--threads"],
    &["-split-compile", "--split-compile", "-split-compile-extended", "--split-compile-extended"],
    &["-fdevice-time-trace", "--fdevice-time-trace"],
    &["-keep-dir", "--keep-dir"],
    &["-time", "--time"],
    &["-run-args", "--run-args"],
    &["-arch", "--gpu-architecture"],
    &["-code", "--gpu-code"],
    &["-gencode", "--generate-code"],
    &["-rdc", "--relocatable-device-code"],
    &["-e", "--entries"],
    &["-maxrregcount", "--maxrregcount"],
    &["-ftz", "--ftz"],
    &["-prec-div", "--prec-div"],
    &["-prec-sqrt", "--prec-sqrt"],
    &["-fmad", "--fmad"],
    &["-default-stream", "--default-stream"],
    &["-Werror", "--Werror"],
    &["-diag-error", "--diag-error"],
    &["-diag-suppress", "--diag-suppress"],
    &["-diag-warn", "--diag-warn"],
    &["-hls", "--host-linker-script"],
    &["-brief-diag", "--brief-diagnostics"],
    &["-jtd", "--jump-table-density"],
    &["-device-stack-protector", "--device-stack-protector"],
    &["-compress-mode", "--compress-mode"],
    &["-frandom-seed", "--frandom-seed"],
    &["-sanitize", "--sanitize"],
    &["-optf", "--options-file"],
];

const GNU_VALUED: &[Names] = &[
    &["-o", "--output"],
    &["-MF"],
    &["-MT"],
    &["-MQ"],
    &["-include"],
    &["-include-pch"],
    &["-imacros"],
    &["-l"],
    &["-D"],
    &["-U"],
    &["-I"],
    &["-isystem"],
    &["-iquote"],
    &["-idirafter"],
    &["-isysroot"],
    &["--sysroot"],
    &["-L"],
    &["-x"],
    &["-z"],
    &["-u"],
    &["-T"],
    &["-target", "--target"],
    &["--param"],
    &["-mllvm"],
    &["-Xlinker"],
    &["-Xassembler"],
    &["-Xpreprocessor"],
    &["-Xclang"],
    &["-Xarch_host"],
    &["-Xarch_device"],
    &["-Xptxas", "-Xcuda-ptxas"],
    &["-Xcuda-fatbinary"],
    &["--offload-arch", "--cuda-gpu-arch"],
];

/// Options whose value may follow with no space or `=`.
const ATTACHED: [&str; 9] = ["-isystem", "-MF", "-I", "-D", "-U", "-L", "-l", "-O", "-o"];

/// How a word is to be read.
pub enum Reading<'a> {
    Switch(&'a str),
    /// The value is in the same word.
    Joined(&'a str, &'a str),
    /// The value is the next word.
    Separate(&'a str),
}

/// Reads a word that starts with a dash. An option that is not known is a switch.
pub fn read(dialect: Dialect, word: &str) -> Reading<'_> {
    let (switches, valued) = match dialect {
        Dialect::Nvcc => (NVCC_SWITCHES, NVCC_VALUED),
        Dialect::Gnu => (&[][..], GNU_VALUED),
    };
    let find = |table: &[Names], spelling: &str| table.iter().find(|names| names.contains(&spelling)).map(|n| n[0]);
    if let Some(list) = word.strip_prefix("-Wl,") {
        return Reading::Joined("-Wl", list);
    }
    if let Some(name) = find(switches, word) {
        return Reading::Switch(name);
    }
    if let Some(name) = find(valued, word) {
        return Reading::Separate(name);
    }
    if let Some((spelling, value)) = word.split_once('=')
        && let Some(name) = find(valued, spelling)
    {
        return Reading::Joined(name, value);
    }
    let attached = ATTACHED.iter().find_map(|name| Some(Reading::Joined(name, word.strip_prefix(name)?)));
    attached.unwrap_or(Reading::Switch(word))
}
