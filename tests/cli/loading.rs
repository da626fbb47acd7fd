//! Which library ld.so loads, and which image the driver does.

use std::process::Command;

use serde_json::Value;

use crate::support::{Project, Run};

fn answer(command: &mut Command) -> String {
    let report = Run::of(command).json();
    format!("{} {}", report["verdict"].as_str().unwrap(), report["reason"].as_str().unwrap())
}

/// `why` on a machine whose nvidia-smi lists GPUs of these capabilities, with a driver for this release.
fn why_on(project: &Project, gpus: &[&str], [driver, release]: [&str; 2], arguments: &str) -> Command {
    let rows: String = gpus.iter().map(|gpu| format!("echo 'GPU-{gpu}, {gpu}, {driver}, Disabled, GPU';")).collect();
    project.write(
        "bin/nvidia-smi",
        format!("#!/bin/sh\nif [ $# = 0 ]; then echo 'CUDA Version: {release}'; else {rows} fi\n"),
    );
    project.sh("chmod +x bin/nvidia-smi");
    let mut why = project.command(&format!("why --format json {arguments}"));
    why.env("PATH", project.root.join("bin")).env_remove("CUDA_VISIBLE_DEVICES");
    why
}

const DRIVER_13_0: [&str; 2] = ["580.65.06", "13.0"];

#[test]
fn concatenated_images_are_read_one_by_one() {
    let project = Project::copy("fatbins");
    for file in ["concat-size.fatbin", "concat-speed.fatbin"] {
        let report = project.cubreak(&format!("inspect --format json {file}")).json();
        let described =
            |image: &Value| format!("{} {} {}", image["kind"], image["arch"], image["functions"][0]["level"]);
        let mut images: Vec<_> = report["images"].as_array().unwrap().iter().map(described).collect();
        images.sort();
        let expected = "cubin sm_80 full, cubin sm_90 full, ptx sm_80 full, ptx sm_90 full";
        assert_eq!(images.join(", ").replace('"', ""), expected, "{file}");
        assert_eq!(project.cubreak(&format!("check --expect optimized {file}")).code, 1);
    }
}

#[test]
fn an_image_that_cannot_be_read_is_never_a_pass() {
    let project = Project::copy("fatbins");
    let mut fatbin = std::fs::read(project.root.join("concat-size.fatbin")).unwrap();
    // The kind of the first entry.
    fatbin[16..18].copy_from_slice(&0x4000_u16.to_le_bytes());
    project.write("unknown.fatbin", fatbin);
    for (location, file) in [("k.cu:3", "unknown.fatbin"), ("tile.cu:4", "tile-compute_100.fatbin")] {
        for arch in ["", "--arch sm_100"] {
            let check = project.cubreak(&format!("check {arch} --expect full {file}"));
            assert!(check.code == 2 && check.stdout.contains("which cannot be read"), "{check:#?}");
            let why = &mut project.command(&format!("why --format json {arch} {location} {file}"));
            assert_eq!(answer(why), "uncertain unreadable-image", "{file} {arch}");
        }
    }
    let compiled = project.cubreak("why --format json --arch sm_100 tile.cu:4 tile-sm_100.fatbin").json();
    assert_eq!((&compiled["device"], &compiled["verdict"]), (&true.into(), &"stops".into()), "{compiled:#}");
}

#[test]
fn code_that_is_newer_than_the_driver_does_not_stop() {
    let project = Project::copy("fatbins");
    let why = |gpu, driver| why_on(&project, &[gpu], driver, "k.cu:3 concat-size.fatbin");
    assert_eq!(answer(&mut why("9.0", DRIVER_13_0)), "stops none");
    assert_eq!(answer(why("9.0", DRIVER_13_0).env("CUDA_FORCE_JIT", "1")), "misses driver-too-old");
    assert_eq!(answer(&mut why("8.7", DRIVER_13_0)), "misses driver-too-old", "a Jetson takes the PTX");
    assert_eq!(answer(why("8.7", DRIVER_13_0).env("CUDA_DISABLE_JIT", "1")), "misses no-image");
    assert_eq!(answer(&mut why("12.0", ["620.1", "13.5"])), "stops none");
    assert_eq!(answer(&mut why("12.0", ["620.1", "N/A"])), "uncertain driver-too-old");
    assert_eq!(answer(&mut why("9.0", ["570.1", "12.8"])), "misses driver-too-old");
}

#[test]
fn a_forward_compatibility_package_leaves_newer_ptx_in_doubt() {
    let project = Project::copy("fatbins");
    project.write("main.c", "const char code[] = {\n#include \"code.h\"\n};\nint main() { return code[0]; }\n");
    project.sh("od -An -v -td1 concat-size.fatbin | sed 's/[0-9]\\+/&,/g' > code.h; cc main.c -o app; mkdir newer
        cc -shared -xc /dev/null -o newer/libcuda.so.620.1; ln -s libcuda.so.620.1 newer/libcuda.so.1");
    let why = || why_on(&project, &["12.0"], DRIVER_13_0, "k.cu:3 app");
    assert_eq!(answer(why().env("LD_LIBRARY_PATH", "newer")), "uncertain driver-too-old");
}

#[test]
fn every_visible_gpu_must_stop() {
    let project = Project::copy("fatbins");
    let why = || why_on(&project, &["9.0", "7.5"], DRIVER_13_0, "k.cu:3 concat-size.fatbin");
    assert_eq!(answer(why().env("CUDA_DEVICE_ORDER", "PCI_BUS_ID")), "uncertain architectures-differ");
    assert_eq!(answer(why().env("CUDA_VISIBLE_DEVICES", "GPU-9")), "stops none");
}

/// The real loader is the judge: a copy of the library is put in every folder that it tries, and removed in turn.
#[test]
fn subfolders_and_tokens_lead_where_the_loader_goes() {
    let project = Project::of(&[
        ("k.c", "int step() {\n    return 0;\n}\n"),
        ("main.c", "int step();\nint main() { return step(); }\n"),
    ]);
    project.sh("cc -g -shared -fPIC k.c -Wl,-soname,libk.so -o libk.so; cc main.c libk.so -o plain
        cc main.c libk.so -Wl,-rpath,'$ORIGIN/a/$LIB:${ORIGIN}/b/${PLATFORM}' -o runpath");
    for (program, path) in [("runpath", ""), ("plain", "$ORIGIN/c/${LIB}/$PLATFORM")] {
        let ldd = format!("LD_LIBRARY_PATH='{path}' ldd ./{program}");
        let log = project.sh(&format!("LD_DEBUG=libs {ldd} 2>&1"));
        let tried = log.lines().filter_map(|line| line.split_once("trying file=")).map(|(_, file)| file);
        for file in tried.filter(|file| file.ends_with("/libk.so") && file.starts_with(project.root.to_str().unwrap()))
        {
            project.write(file, std::fs::read(project.root.join("libk.so")).unwrap());
        }
        let mut rounds = 0;
        while let Some(loaded) = project.sh(&ldd).split([' ', '\n']).find(|word| word.ends_with("/libk.so")) {
            let loaded = project.root.join(loaded).canonicalize().unwrap();
            let report =
                Run::of(project.command(&format!("why --format json k.c:2 {program}")).env("LD_LIBRARY_PATH", path))
                    .json();
            assert_eq!(project.root.join(report["artifact"].as_str().unwrap()), loaded);
            std::fs::remove_file(loaded).unwrap();
            rounds += 1;
        }
        assert!(rounds > 0, "{log}");
    }
}
