//! The code that isolates the thread that makes a memory fault.
//!
//! The GPU reports a fault for a whole warp, some instructions late. When each thread makes the access
//! alone and waits for it, the warp stops on the line with only that thread active.

use super::tag::Tag;

/// Whether an instruction accesses memory at an address that may be bad, and needs no other thread.
pub fn is_access(instruction: &str) -> bool {
    let operation = instruction.split_whitespace().find(|word| !word.starts_with('@')).unwrap_or_default();
    let mut parts = operation.split('.');
    matches!(parts.next(), Some("ld" | "ldu" | "st" | "atom" | "red"))
        && !parts.any(|part| part.starts_with("param"))
        && instruction.ends_with(';')
        && !instruction.contains("[%SP")
}

/// What takes the place of an access. `unique` differs for every one of a module.
pub fn code(site: usize, access: &str, unique: usize) -> String {
    // The tag is read only so that the linker keeps it.
    format!(
        "{{\n.reg .b32 %cubreak_lanes, %cubreak_lane, %cubreak_current;\n.reg .pred %cubreak_other;\n\
         ld.volatile.global.u32 %cubreak_current, [{}];\nmov.u32 %cubreak_current, 0;\n\
         activemask.b32 %cubreak_lanes;\nmov.u32 %cubreak_lane, %laneid;\n\
         $cubreak_current_{unique}:\n\
         setp.ne.u32 %cubreak_other, %cubreak_lane, %cubreak_current;\n@%cubreak_other bra $cubreak_next_{unique};\n\
         {access}\nmembar.gl;\n\
         $cubreak_next_{unique}:\n\
         bar.warp.sync %cubreak_lanes;\nadd.u32 %cubreak_current, %cubreak_current, 1;\n\
         setp.lt.u32 %cubreak_other, %cubreak_current, 32;\n@%cubreak_other bra $cubreak_current_{unique};\n}}\n",
        Tag::name(site)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_accesses_through_pointers_are_serialized() {
        let taking = ["st.u32 \t[%rd4], %r9;", "@%p1 ld.global.nc.f32 %f1, [%rd2+4];", "atom.add.u32 %r1, [%rd1], 1;"];
        let others = ["ld.param.u64 %rd1, [k_param_0];", "st.u32 [%SP+0], %r1;", "ldmatrix.sync.aligned {%r1}, [%r2];"];
        assert_eq!((taking.map(is_access), others.map(is_access)), ([true; 3], [false; 3]));
    }
}
