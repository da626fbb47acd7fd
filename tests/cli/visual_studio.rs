//! Visual Studio projects.

use crate::support::Project;

const FILES: [&str; 3] = ["Solver.sln", "Solver/Solver.vcxproj", "Sheets/Gpu.props"];

fn solver() -> Project {
    Project::copy("projects/visual-studio")
}

#[test]
fn the_setting_at_fault_is_shown() {
    let run = solver().cubreak("check");
    assert_eq!(run.code, 1);
    insta::assert_snapshot!(run.stdout, @r#"
    error[device-debug-switched-off]: GPU debug information is switched off for Solver/diffuse.cu
      --> Solver/Solver.vcxproj:13:7
       |
     9 |   <Import Project="$(VCTargetsPath)\BuildCustomizations\CUDA 12.1.props" />
       |   ------------------------------------------------------------------------- it was on until then, because of this
    ...
    12 |     <CudaCompile Include="diffuse.cu">
       |     ---------------------------------- compiled here
    13 |       <GPUDebugInfo Condition="'$(Configuration)|$(Platform)'=='Debug|x64'">false</GPUDebugInfo>
       |       ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ this keeps -G away
    14 |       <GenerateLineInfo>true</GenerateLineInfo>
       |       ----------------------------------------- this gives lines and no variables
       |
       = note: this configuration is Debug
       = help: make it true, or choose Yes for CUDA C/C++ > Device > Generate GPU Debug Information

    warning[host-debug-switched-off]: host debug information is off for Solver/advect.cu
     --> Sheets/Gpu.props:6:7
      |
    6 |       <HostDebugInfo>false</HostDebugInfo>
      |       ^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^^ this leaves HostDebugInfo false
      |
      = note: this configuration is Debug
      = note: the host code can then be debugged only if the toolkit's own rules pass /Zi
      = help: add <HostDebugInfo>true</HostDebugInfo> to the <CudaCompile> settings

    2 CUDA sources in Debug: 1 with full debug info, 1 with line info only
    "#);
}

#[test]
fn files_as_windows_saves_them_give_the_same_report() {
    let encodings: [fn(&str) -> Vec<u8>; 3] = [
        |text| text.into(),
        |text| text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    let plain = solver().cubreak("check").stdout;
    for encode in encodings {
        let project = solver();
        for file in FILES {
            project.write(file, encode(&format!("\u{feff}{}", project.read(file).trim_end().replace('\n', "\r\n"))));
        }
        for path in ["", "Solver", "Solver.sln", "Solver/Solver.vcxproj"] {
            assert_eq!(project.cubreak(&format!("check {path}")).stdout, plain, "{path}");
        }
    }
}

#[test]
fn beside_another_build_system_it_is_judged_too() {
    let project = solver();
    project.write("Makefile", "app:\n\tnvcc -g -G Solver/diffuse.cu Solver/advect.cu");
    assert_eq!(["", "Solver.sln", "Makefile"].map(|path| project.cubreak(&format!("check {path}")).code), [1, 1, 0]);
}

#[test]
fn the_configuration_and_the_gpu_can_be_chosen() {
    let project = solver();
    let rules = |flags| project.cubreak(&format!("check --format json {flags}")).rules();
    assert_eq!(rules("--build-type Release"), ["lineinfo-only", "device-debug-never-requested"]);
    assert_eq!(project.cubreak("check --expect optimized").code, 0);
    assert!(rules("--arch sm_75").contains(&"architectures-omit-gpu".into()));
    assert!(!rules("--arch sm_90").contains(&"architectures-omit-gpu".into()));
}

#[test]
fn a_sheet_that_is_not_there_is_no_pass() {
    let project = solver();
    project.write(FILES[1], project.read(FILES[1]).replace(">false<", ">true<").replace("gpu.props", "gone.props"));
    let run = project.cubreak("check --format json");
    assert_eq!((run.code, run.rules()), (2, vec!["flags-unknown".into()]));
    assert_eq!(run.json()["findings"][0]["location"]["line"], 10);
}
