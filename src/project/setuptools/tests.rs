use crate::project::testing::{diagnosis, expect};

#[test]
fn each_kind_of_fault_is_traced_to_its_line() {
    let cases = [
        ("a = None", "k.cu NeverRequested setup.py:5"),
        ("a = {'nvcc': ['-g', '-G']}  # é", "k.cu None"),
        ("a = dict(nvcc='-O3 -lineinfo'.split())", "k.cu LineinfoOnly setup.py:4"),
        ("a = {'cxx': ['-G'], 'nvcc': []}", "k.cu WrongLanguage setup.py:4"),
        ("a = {'nvcc': ['-G']}; a['nvcc'] = ['-O3']", "k.cu Overwritten setup.py:4"),
        ("a = {'nvcc': ['-G']}; a['nvcc'] += ['-Xptxas', '-O3']", "k.cu Refused setup.py:4"),
        ("a = {'nvcc': ['-G'] if int(os.getenv('K_DEBUG', '0')) else []}", "k.cu BehindOption setup.py:4"),
        ("a = {'nvcc': []}\nif 'K_TRACE' in os.environ:\n    a['nvcc'].append('-G')", "k.cu BehindOption setup.py:5"),
        ("def f(on=True):\n    if not on:\n        return []\n    return ['-G']\na = {'nvcc': f()}", "k.cu None"),
        (
            "a = {'nvcc': []}\nif torch.version.cuda:\n    a['nvcc'] += [f'-arch={x}' for x in ['a']]",
            "k.cu NeverRequested setup.py:7",
        ),
        ("a = {}\nif torch.version.cuda:\n    a['nvcc'] = ['-G']", "k.cu Unknown setup.py:5"),
        ("a = {'nvcc': torch.flags()}", "k.cu Unknown setup.py:4"),
        (
            "if torch.hip:\n    a = {'nvcc': ['-O2']}\nelse:\n    a = {'nvcc': ['-O3']}",
            "k.cu NeverRequested setup.py:8",
        ),
        ("f = []; a = {'nvcc': f}; f += ['-G']", "k.cu None"),
        ("f = []; a = {'nvcc': f}\nif torch.version.cuda:\n    f += ['-O2']\nf += ['-G']", "k.cu None"),
        ("f = (); a = {'nvcc': f}; f += ('-G',)", "k.cu NotReached setup.py:4"),
        ("f = []; a = {'nvcc': f}; g = list(f); g.append('-G')", "k.cu NotReached setup.py:4"),
        ("a = torch.flags()", "k.cu Unknown setup.py:4"),
        ("a = = 1", "setup.py:4: this is not valid Python"),
    ];
    let start = "import glob, os, torch\nfrom setuptools import setup\nfrom torch.utils import cpp_extension as x";
    let end = "setup(ext_modules=[x.CUDAExtension('e', glob.glob(os.path.join(os.path.dirname(__file__), '*.cu')), extra_compile_args=a)])";
    expect(&cases, |code| {
        let mark = if code.starts_with('\u{feff}') { "\u{feff}" } else { "" };
        diagnosis(&[("setup.py", &format!("{mark}{start}\n{}\n{end}", &code[mark.len()..]))])
    });
}

#[test]
fn an_extension_whose_class_is_chosen_at_run_time_is_still_one() {
    let script = "import glob, os, torch\nfrom torch.utils.cpp_extension import CppExtension, CUDAExtension\n\
                  kind = CUDAExtension if torch.cuda.is_available() else CppExtension\n\
                  kind('e', glob.glob(os.path.join(os.curdir, '*.cu')), extra_compile_args={'nvcc': ['-g']})";
    assert_eq!(diagnosis(&[("setup.py", script)]), "k.cu NeverRequested setup.py:4");
}
