//! The code that keeps other warps away from a breakpoint.
//!
//! A breakpoint binds to the first instruction of its line. The guard puts an idle one there, and
//! branches round it. For a block or a thread the branch depends on the warp alone, and the breakpoint's own
//! condition picks the thread. A probe's condition splits the warp, for that one instruction.

use super::tag::{BLOCK_OFFSET, THREAD_OFFSET, Tag};

/// What goes before a line's first instruction. `idle` is the `.loc` of the idle instruction. `tests` may
/// branch to `skip` too, a label that differs for every guard of a module.
pub fn code(site: usize, tests: &str, idle: &str, skip: &str) -> String {
    let tag = Tag::name(site);
    let mut code = String::from(
        "{\n.reg .b32 %cubreak_far, %cubreak_sum, %cubreak_aim, %cubreak_own;\n.reg .pred %cubreak_other;\n",
    );
    // An aim outside the launch becomes its last block or thread, where the debugger can see the real size.
    let aimed = |offset: usize, size: &str, axis: &str| {
        format!(
            "ld.global.u32 %cubreak_aim, [{tag}+{offset}];\nmov.u32 %cubreak_own, %{size}.{axis};\n\
             sub.u32 %cubreak_own, %cubreak_own, 1;\nmin.u32 %cubreak_aim, %cubreak_aim, %cubreak_own;\n"
        )
    };
    let skip_unless_equal = |mask_offset: usize| {
        format!(
            "ld.global.u32 %cubreak_aim, [{tag}+{mask_offset}];\nand.b32 %cubreak_far, %cubreak_far, %cubreak_aim;\n\
             setp.ne.u32 %cubreak_other, %cubreak_far, 0;\n@%cubreak_other bra.uni {skip};\n"
        )
    };
    let axes = [(8, "z"), (4, "y"), (0, "x")];

    code += "mov.u32 %cubreak_far, 0;\n";
    for (offset, axis) in axes {
        code += &aimed(BLOCK_OFFSET + offset, "nctaid", axis);
        code += &format!(
            "mov.u32 %cubreak_own, %ctaid.{axis};\nxor.b32 %cubreak_aim, %cubreak_aim, %cubreak_own;\n\
             or.b32 %cubreak_far, %cubreak_far, %cubreak_aim;\n"
        );
    }
    code += &skip_unless_equal(BLOCK_OFFSET + 12);

    // Each thread's number in its block: the aimed one's in `sum`, this one's in `far`, which is 0 here.
    code += "mov.u32 %cubreak_sum, 0;\n";
    for (offset, axis) in axes {
        code += &aimed(THREAD_OFFSET + offset, "ntid", axis);
        code += &format!(
            "mov.u32 %cubreak_own, %ntid.{axis};\nmad.lo.u32 %cubreak_sum, %cubreak_sum, %cubreak_own, %cubreak_aim;\n\
             mov.u32 %cubreak_aim, %tid.{axis};\nmad.lo.u32 %cubreak_far, %cubreak_far, %cubreak_own, %cubreak_aim;\n"
        );
    }
    code += "xor.b32 %cubreak_far, %cubreak_far, %cubreak_sum;\n";
    code += &skip_unless_equal(THREAD_OFFSET + 12);
    // Only a profiler sees this event, and ptxas may not drop it.
    code + &format!("{tests}{idle}\npmevent 0;\n}}\n{skip}:\n")
}
