use std::process::Command;

use proptest::prelude::*;

use crate::project::{
    blame,
    query::Settings,
    survey,
    testing::{diagnosis, expect, project},
};

#[test]
fn each_kind_of_fault_is_traced_to_its_line() {
    let rule = "\napp: k.o\n\tnvcc $(L) -o $@ $^\n%.o: %.cu\n\t$(CCACHE) nvcc $(F) -c $< -o $@";
    let cases = [
        ("F = -g -G", "k.cu None"),
        ("F = -g # é", "k.cu NeverRequested Makefile:5"),
        ("F = -O3 \\\n  -lineinfo", "k.cu LineinfoOnly Makefile:2"),
        ("L = -G", "k.cu LinkOnly Makefile:1"),
        ("F = -G\nF = -O3", "k.cu Overwritten Makefile:2"),
        ("F = -G\nF ?= -O3", "k.cu None"),
        ("D = 1 # on\nifeq ($(strip $(D)), 1)\nF = -G\nendif", "k.cu None"),
        ("D = 1 # on\nF = -G\nifeq ($(D),1)\nF = -O3\nendif", "k.cu None"),
        ("F = -O3\nF ?= -G", "k.cu UnreadVariable Makefile:2"),
        ("F := $(D)\nD = -G", "k.cu UnreadVariable Makefile:2"),
        ("F = $(D)\nD = -G", "k.cu None"),
        ("F = -Xcompiler \"-g -G\"", "k.cu WrongLanguage Makefile:1"),
        ("F = -O3 # -G", "k.cu OnlyInComment Makefile:1"),
        ("F = -G\nF += -dopt on", "k.cu Undone Makefile:2"),
        ("F = -G\nF += -Xptxas -O3", "k.cu Refused Makefile:2"),
        ("F = -G\nF := $(filter-out -G,$(F))", "k.cu Overwritten Makefile:2"),
        ("ifeq ($(dbg),1)\nF += -G\nendif", "k.cu BehindOption Makefile:1"),
        ("ifdef TRACE\nF += -G\nendif", "k.cu BehindOption Makefile:1"),
        ("M = release\nF_debug = -G\nF = $(F_$(M))", "k.cu BehindOption Makefile:3"),
        ("all: app\ndebug: F += -G\ndebug: app", "k.cu BehindOption Makefile:3"),
        ("all: F += -G\nall: app", "k.cu None"),
        ("ifeq (a,b)\nF = -G\nendif", "k.cu NotReached Makefile:2"),
        ("export NVCC_APPEND_FLAGS = -G", "k.cu None"),
        ("F = $(shell cat flags)", "k.cu Unknown Makefile:1"),
        ("F = -G $(shell cat flags)", "k.cu None"),
        ("F = -arch=$(shell ./gpu) `pkg-config --cflags x`", "k.cu NeverRequested Makefile:5"),
        ("ifeq ($(shell id),x)\nF = -G\nendif", "k.cu Unknown Makefile:1"),
        ("F = -G\nifeq ($(shell id),x)\nF := -m64 $(F)\nelse\nF += -O2\nendif", "k.cu None"),
        ("ifeq ($(shell uname -s | tr A-Z a-z),linux)\nF = -G\nendif", "k.cu None"),
        ("ifeq ($(shell id),x)\nCCACHE = @echo skipped\nendif", "k.cu NeverRequested Makefile:7"),
        ("include site.mk", "k.cu Unknown Makefile:1"),
        ("ifdef X", "Makefile:1: this has no `endif`"),
        ("F := $(G", "Makefile:1: a `$(` is not closed"),
        ("F = $(F) -G", "Makefile:1: this refers to itself, or nests over 150 deep"),
        ("x:\n    echo", "Makefile:2: this is no rule and no assignment; a recipe line starts with a tab"),
    ];
    expect(&cases, |start| diagnosis(&[("Makefile", &format!("{start}{rule}"))]));
}

#[test]
fn a_wrapper_makes_cuda_of_cxx_only_if_it_is_seen_to() {
    let through = |name: &str, script: &str| {
        let makefile = format!("m.o: m.cpp\n\t./{name} -c $<");
        diagnosis(&[("Makefile", &makefile), ("m.cpp", ""), (name, script)])
    };
    assert_eq!(through("nvcc_wrapper", ""), "m.cpp NeverRequested Makefile:2");
    assert_eq!(through("cxx", "#!/bin/sh\nexec nvcc -x cu \"$@\""), "m.cpp NeverRequested Makefile:2");
    assert!(!through("cxx", "#!/bin/sh\nexec nvcc \"$@\"").contains("m.cpp"));
}

#[test]
fn a_source_is_found_when_only_the_shell_could_list_it() {
    let makefile = "S := $(shell find . -name '*.cu')\napp: $(S:%.cu=b/%.o)\nb/%.o: %.cu\n\tnvcc -c $<";
    assert_eq!(diagnosis(&[("Makefile", makefile)]), "k.cu NeverRequested Makefile:4");
}

#[test]
fn of_two_recipes_the_later_holds_unless_the_choice_is_unknown() {
    let cases = [
        ("%.o: %.cu\n\tnvcc -c $<\n%.o: %.cu\n\tnvcc -G -c $<", "k.cu None"),
        ("k.o: k.cu\nifeq (`,x)\n\tnvcc -G -c $<\nelse\n\tnvcc -c $<\nendif", "k.cu Unknown Makefile:2"),
        ("k.o: k.cu\nifeq (`,x)\n\tnvcc -G -c $<\nelse\n\tnvcc -m64 -G -c $<\nendif", "k.cu None"),
        ("ifeq (`,x)\nk.o: k.cu\n\tnvcc -c $<\nelse\nk.o: k.cu\n\tnvcc -G -c $<\nendif", "k.cu Unknown Makefile:1"),
        ("ifeq (`,x)\n%.o: %.cu\n\tnvcc -G -c $<\nelse\n%.o: %.cu\n\tnvcc -c $<\nendif", "k.cu Unknown Makefile:1"),
    ];
    expect(&cases, |rules| diagnosis(&[("Makefile", &(rules.replace('`', "$(shell id)") + "\nall: k.o"))]));
}

#[test]
fn only_a_compiler_compiles() {
    let makefile = "app:\n\tnvcc -G k.cu\nformat:\n\tclang-format -i *.cu\ncopy:\n\tcp spare.cc spare.cu";
    assert_eq!(diagnosis(&[("Makefile", makefile), ("spare.cu", "")]), "k.cu None");
}

#[test]
fn a_recursive_make_sees_only_what_is_exported() {
    let cases = [
        ("export F = -G\nall:\n\t$(MAKE) -C lib", "j.cu None"),
        ("F = -G\nall:\n\tcd lib && $(MAKE) F='$(F)'", "j.cu None"),
        ("export F = -G\nall:\n\tfor d in lib; do $(MAKE) -C $$d; done", "j.cu None"),
        ("F = -G\nall:\n\t$(MAKE) -C lib", "j.cu UnreadVariable Makefile:1"),
    ];
    let inner = "j.o: j.cu\n\tnvcc $(F) -c $<";
    expect(&cases, |top| diagnosis(&[("Makefile", top), ("lib/Makefile", inner), ("lib/j.cu", "")]));
}

#[test]
fn text_that_doubles_without_end_is_refused() {
    let said = diagnosis(&[("Makefile", &format!("A := x\n{}", "A := $(A)$(A)\n".repeat(60)))]);
    assert!(said.contains("expands to over"), "{said}");
}

#[test]
fn flags_are_those_that_gnu_make_prints() {
    let makefile = r#"
include rules.mk
VPATH = src
A := one two.c dir/three.cc
B ?= $(patsubst %.c,-D%,$(filter %.c,$(A))) $(addprefix -I,$(sort $(dir $(A))))
override C += $(subst e,E,$(notdir $(basename $(lastword $(A))))) $(words $(A)) $(word 2,$(A:.c=.x))
define gencode
F += -gencode arch=compute_$(1),code=\"sm_$(1)\"
endef
$(foreach sm,80 90,$(eval $(call gencode,$(sm))))
ifneq "$(findstring wo,$(A))" ''
  F += $(if $(NOTHING),-Dno,$(or $(NOTHING),-Dyes)) $(join a b,1 2) $(wordlist 2,3,$(A)) $(suffix $(A))
else ifdef A
  F += -Dwrong
endif
all: app
app: F += -D'$@ $(origin A)'
app: out/j.o k.o $(patsubst src/%.cu,%.obj,$(wildcard src/m*.cu))
out/%.o: %.cu | out
	@echo nvcc -c $<
	nvcc $(F) $(B) $(C) -D$* -c $< -o $(@D)/$(@F)
m.obj: %.obj: src/%.cu ; nvcc $(F) -D$* -c $^
out:
"#;
    let rules = ".DEFAULT_GOAL := all\n.SUFFIXES: .cu\n.cu.o:\n\tnvcc $(strip  $F ) -c $< -o $@\n";
    let folder = project(&[("Makefile", makefile), ("rules.mk", rules), ("src/j.cu", ""), ("src/m.cu", "")]);
    let printed = Command::new("make").args(["-n", "-s"]).current_dir(folder.path()).output().unwrap();
    let printed = String::from_utf8(printed.stdout).unwrap();
    let real = printed.lines().filter_map(|line| shlex::split(line.strip_prefix("nvcc")?)).collect::<Vec<_>>();
    let ours: Vec<_> =
        survey::of(folder.path(), &Settings::default()).unwrap().units.into_iter().map(|unit| unit.flags).collect();
    assert_eq!((ours, 3), (real.clone(), real.len()));
}

#[test]
fn the_run_path_that_picks_a_library_is_named_before_the_link() {
    let makefile = "OLD = old\nR = -Wl,-rpath,'$$ORIGIN/$(OLD)'\napp: m.o\n\tg++ $^ -Lnew -lk $(R) -o $@";
    let folder = project(&[("Makefile", makefile), ("old/libk.so", "")]);
    let lines = blame::link_lines(&folder.path().join("app"), &folder.path().join("old/libk.so"), folder.path());
    assert_eq!(lines.iter().map(|place| place.line.unwrap()).collect::<Vec<_>>(), [2, 1, 4]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_makefile_causes_a_panic(
        text in r#"(\$\(|\)|[,:=%;|'"`#é ]|\$[$<@]|\\?\n\t?|\nif(eq|def) |\nendif|\nelse|\ndefine |\nendef|k\.cu|\.cu\.o|nvcc |make |(call|eval|if|word|subst|foreach|shell) |A){0,40}"#
    ) {
        diagnosis(&[("Makefile", &text)]);
    }
}
