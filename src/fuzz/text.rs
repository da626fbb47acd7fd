//! GDB/MI, compiler commands and CMake.

use std::{fs, path::Path, thread};

use super::FuzzTarget;
use crate::{
    base::level::DebugLevel,
    debugger::mi::{self, Record},
    nvcc::CompilerCommand,
    project::{cmake, query::Settings},
};

pub const MI: FuzzTarget = FuzzTarget {
    name: "mi",
    run: record,
    examples: || lines(RECORDS),
    words: r#"^done ^error *stopped ={ =[ =" \303 \n"#,
};
pub const COMMAND: FuzzTarget = FuzzTarget {
    name: "command",
    run: command,
    examples: || lines(COMMANDS),
    words: "nvcc clang++ nvcc_wrapper kokkos_launch_compiler ccache -G -g -g0 -lineinfo -dopt -dlto -O -Ofast -Xptxas \
            -Xcicc -Xcompiler -Xlinker -Xarch_device -Wl, -gencode -arch -code arch= code= compute_ sm_ lto_ native \
            all-major --offload-arch= -maxrregcount -DNDEBUG -x -c -ptx -Werror -ffile-prefix-map= -o -MF",
};
pub const CMAKE: FuzzTarget = FuzzTarget {
    name: "cmake",
    run: cmake_project,
    examples: cmake_examples,
    words: "if( elseif( else() endif() foreach( endforeach() while( endwhile() function( endfunction() macro( \
            endmacro() block( endblock() return( break() continue() set( unset( list( string( math(EXPR file( \
            cmake_path( cmake_language( get_filename_component( cmake_parse_arguments( separate_arguments( \
            include( add_subdirectory(sub) find_package( option( set_property( get_property( configure_file( \
            ${ } $ENV{ $CACHE{ $< [=[ ]=] #[[ ]] ${ARGN} ${ARGV0} PARENT_SCOPE CACHE RANGE IN LISTS ZIP_LISTS NOT AND \
            OR MATCHES VERSION_LESS APPEND INSERT GET SUBLIST REMOVE_AT FILTER TRANSFORM SORT POP_BACK JOIN REGEX \
            REPLACE MATCHALL SUBSTRING FIND REPEAT CONFIGURE EVAL CODE CALL DEFER WRITE READ GLOB PARSE_ARGV \
            $<IF: $<JOIN: $<CONFIG: $<TARGET_PROPERTY: $<GENEX_EVAL: $<COMPILE_LANGUAGE:CUDA> SHELL: -1 \
            9223372036854775807 é",
};

const RECORDS: &str = r#"*stopped,CudaFocus={blockIdx="(1,0,0)"},reason="breakpoint-hit",frame={args=[{name="v"}],file="jos\303\251/k.cu"}
12^done,stack=[frame={level="0",func="step<float>"},frame={level="1"}],names=["a","b"]
^error,msg="No symbol \"x\" in current context."
=breakpoint-modified,bkpt={number="1",addr="<MULTIPLE>"},{number="1.1"}
~"[Switching focus to CUDA kernel 0]\n\t\e[0m""#;

const COMMANDS: &str =
    "ccache /cuda/bin/nvcc -O3 -DNDEBUG -gencode arch=compute_80,code=[sm_80,compute_80] -x cu -c a.cpp -o a.o
nvcc -G -dopt=on -arch=sm_90a -Xptxas -O3,-v -Xcompiler=-fPIC,-Ofast -maxrregcount 64 -MD -MF a.d -dc a.cu
nvcc --generate-code=arch=compute_90,code=lto_90 -dlto -lineinfo -Werror all-warnings -Xlinker -s,-Map,a.map a.o
nvcc -arch compute_75 -code sm_75,sm_86 -ptx -D A,NDEBUG=1 -Iinclude,other --options-file a.rsp a.cu
clang++-19 -x cuda --cuda-gpu-arch=sm_80 -g -O2 --cuda-noopt-device-debug -Xarch_device -O1 -c a.cu
nvcc -forward-unknown-to-host-compiler -ffile-prefix-map=/a,-g0,b=. -c a.cu
kokkos_launch_compiler nvcc_wrapper g++ g++ -DKOKKOS_DEPENDENCE -ffile-prefix-map=a=b -Wl,-soname,a.so,-S a.cpp";

/// What the examples under `testdata/cmake` do not use.
const CMAKE_TOOLS: &str = r#"set(l a;b;é -G)
list(SUBLIST l 1 2 m)
list(INSERT l -1 x)
list(REMOVE_AT l 0)
list(TRANSFORM l REPLACE "(.)$" "\\1x" FOR 0 1)
string(SUBSTRING "${l}" 1 4 s)
string(REGEX REPLACE "^(-)?[a-z]+" "\\1" s "${s}")
string(REPEAT "-g " 2 r)
math(EXPR n "(1 << 2) * 3 % 2 - 8 / 4")
foreach(i RANGE 1 5 2)
  cmake_path(APPEND p "d${i}" x.tar.gz)
endforeach()
get_filename_component(e ${p} NAME_WE)
file(WRITE made.cmake "set(CMAKE_CUDA_FLAGS \"${r} @n@\")")
configure_file(made.cmake out.cmake)
include(made.cmake)
cmake_language(EVAL CODE "add_executable(app a.cu)")
target_compile_options(app PRIVATE "$<IF:$<BOOL:${n}>,$<JOIN:${m}, >,$<TARGET_PROPERTY:app,X>>")"#;

fn lines(text: &str) -> Vec<Vec<u8>> {
    text.lines().map(Vec::from).collect()
}

fn record(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    if let Some(Record::Answer { class, .. } | Record::Event { class, .. }) = mi::parse(&text) {
        assert!(!class.contains(','));
    }
    assert_eq!(mi::parse(&format!("~{}", crate::base::text::c_string(&text))), Some(Record::Printed(text.into())));
}

fn command(input: &[u8]) {
    let Some(words) = shlex::split(&String::from_utf8_lossy(input)) else { return };
    let Some(mut command) = CompilerCommand::parse(&words) else { return };
    assert!(words.ends_with(&command.words()[1..]), "words were lost");
    let effect = command.effect();
    assert!(effect.obstacles.iter().map(|obstacle| obstacle.index).chain(effect.asks_full).all(|at| at < words.len()));
    command.include_folders(Path::new("."));
    command.architecture_list();
    command.narrow(command.narrowing("sm_90".parse().unwrap(), None));
    command.make_debuggable(DebugLevel::Full, true);
    command.enable_asserts();
    command.cap_registers(64);
    command.replace_inputs(|input| Some(format!("copy/{input}")));
    command.write_only(Path::new("out.o"));
    assert_eq!(command.value("-o"), Some("out.o"));
    assert_eq!(command.effect().host, DebugLevel::Full);
    assert!(!command.compiles_cuda() || command.effect().device == DebugLevel::Full, "{:?}", command.words());
}

/// Each is the top folder's file, a form feed, and that of `sub`.
fn cmake_examples() -> Vec<Vec<u8>> {
    let lists = [include_str!("../../testdata/cmake/sound.toml"), include_str!("../../testdata/cmake/faults.toml")];
    let cases =
        lists.into_iter().flat_map(|list| toml::from_str::<toml::Table>(list).unwrap()["case"].as_array().cloned());
    let text = |case: &toml::Value, key| case.get(key).and_then(toml::Value::as_str).unwrap_or_default().to_owned();
    let texts = cases.flatten().map(|case| text(&case, "top") + "\x0c" + &text(&case, "sub"));
    texts.chain([CMAKE_TOOLS.into()]).map(Vec::from).collect()
}

fn cmake_project(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let (top, sub) = text.split_once('\x0c').unwrap_or((&text, ""));
    let opening = if top.contains("project(") { "" } else { "project(p CXX CUDA)\n" };
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("sub")).unwrap();
    for (name, text) in [(cmake::FILE, &*format!("{opening}{top}")), ("sub/CMakeLists.txt", sub), ("a.cu", "")] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    // Guards pile up for as long as their thread lives. Its stack is the usual main thread's.
    let survey = move || drop(cmake::survey(folder.path(), None, &Settings::default()));
    thread::Builder::new().stack_size(8 << 20).spawn(survey).unwrap().join().unwrap();
}
