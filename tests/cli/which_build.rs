//! `why` finds the library behind a Python program, and the build file that is the program's own.

use std::fs;

use serde_json::Value;

use crate::support::{Project, testdata};

/// Line 15 of the sample is in a kernel. `none` and `full` are its code without and with `-G`.
fn with_sample(files: &[(&str, &str)]) -> Project {
    let project = Project::of(files);
    for file in ["sample.cu", "sample.cuh"] {
        project.write(file, fs::read(testdata("outputs").join(file)).unwrap());
    }
    project
}

fn why(project: &Project, program: &str) -> Value {
    project.cubreak(&format!("why --format json --arch sm_90 sample.cu:15 {program}")).json()
}

#[test]
fn an_extension_is_judged_unbuilt_installed_and_beside_the_script() {
    let setup = "from torch.utils.cpp_extension import CUDAExtension\nCUDAExtension('ops._C', ['sample.cu'])\n";
    let project = with_sample(&[("setup.py", setup), ("train.py", "import ops\n"), ("ops/__init__.py", "")]);
    let unbuilt = why(&project, "train.py");
    assert_eq!((&unbuilt["verdict"], &unbuilt["reason"]), (&"misses".into(), &"not-built".into()));
    assert_eq!(unbuilt["findings"][0]["location"]["file"], "setup.py");

    let module = "ops/_C.cpython-311-x86_64-linux-gnu.so";
    project.sh(&format!(
        "mkdir -p ../env/bin ../env/lib/python3.11/site-packages/ops; touch ../env/pyvenv.cfg; ln -s /bin/true ../env/bin/python
         nvcc -arch=sm_90 -G -shared -Xcompiler -fPIC -Xlinker -s sample.cu -o ../env/lib/python3.11/site-packages/{module}"
    ));
    let installed = why(&project, "../env/bin/python");
    assert!(installed["verdict"] == "stops" && installed["artifact"].as_str().unwrap().contains("site-packages"));

    project.sh(&format!("cp ../env/lib/python3.11/site-packages/{module} ops"));
    assert_eq!(why(&project, "train.py")["artifact"], project.root.join(module).to_str().unwrap());
    let advice = project.cubreak("why --arch sm_90 sample.cu:15").stdout;
    assert!(advice.contains("cubreak debug -b sample.cu:15 -- YOUR_PROGRAM"), "{advice}");
}

#[test]
fn build_files_alone_never_give_stops() {
    let project = with_sample(&[("Makefile", "app:\n\tnvcc -g -G sample.cu -o app\n")]);
    assert_eq!(why(&project, "")["verdict"], "uncertain");
}

#[test]
fn a_finding_never_points_at_a_neighbours_build_file() {
    let makefile = |name| format!("{name}:\n\tnvcc ../sample.cu -o {name}\n");
    let project = with_sample(&[
        ("Makefile", "all:\n\t$(MAKE) -C one\n\t$(MAKE) -C two\n"),
        ("setup.py", "CUDAExtension('ops', ['sample.cu'])\n"),
        ("one/Makefile", &makefile("first")),
        ("two/Makefile", &makefile("second")),
    ]);
    let blamed = |program: &str| {
        project.write(program, fs::read(testdata("outputs/nvcc-13.2/none.fatbin")).unwrap());
        let findings = why(&project, program)["findings"].as_array().unwrap().clone();
        let files = findings.iter().filter_map(|finding| finding["location"]["file"].as_str().map(String::from));
        files.filter(|file| file != "sample.cu").collect::<Vec<_>>()
    };
    assert_eq!(blamed("two/second"), ["two/Makefile"]);
    assert_eq!(blamed("by_hand/third"), [""; 0]);
}
