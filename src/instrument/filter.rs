//! Choosing threads by their launch, block and number.
//!
//! A kernel counts its own launches, since `%gridid` counts those of all kernels. Each thread adds 1 to a counter as
//! it starts, and the last of a launch carries into the counter's upper bits. So launches must not overlap.

use super::Hunt;
use crate::base::threads::Index;

/// The function that a probe asks.
pub const IS_CHOSEN: &str = "cubreak_is_chosen";
/// The number of the launch that is running.
pub const LAUNCH: &str = "cubreak_launch";
/// The bits of a counter that count threads.
const THREAD_BITS: u32 = 40;

pub fn definitions(kernels: usize) -> String {
    format!(".weak .global .align 4 .u32 {LAUNCH};\n.global .align 8 .u64 cubreak_arrivals[{}];\n", kernels.max(1))
}

/// What a kernel starts with. `kernel` is its position among those that count.
pub fn count_launch(kernel: usize) -> String {
    let counter = format!("[cubreak_arrivals+{}]", kernel * 8);
    let sizes = ["nctaid.x", "nctaid.y", "nctaid.z", "ntid.x", "ntid.y", "ntid.z"].map(|size| {
        format!(
            "mov.u32 %cubreak_word, %{size};\ncvt.u64.u32 %cubreak_part, %cubreak_word;\n\
             mul.lo.u64 %cubreak_all, %cubreak_all, %cubreak_part;\n"
        )
    });
    format!(
        "{{\n.reg .b64 %cubreak_all, %cubreak_seen, %cubreak_part;\n.reg .b32 %cubreak_word;\n.reg .pred %cubreak_last;\n\
         mov.u64 %cubreak_all, 1;\n{}\
         atom.global.add.u64 %cubreak_seen, {counter}, 1;\n\
         shr.u64 %cubreak_part, %cubreak_seen, {THREAD_BITS};\ncvt.u32.u64 %cubreak_word, %cubreak_part;\n\
         add.u32 %cubreak_word, %cubreak_word, 1;\nst.volatile.global.u32 [{LAUNCH}], %cubreak_word;\n\
         and.b64 %cubreak_seen, %cubreak_seen, {mask};\nadd.u64 %cubreak_seen, %cubreak_seen, 1;\n\
         setp.eq.u64 %cubreak_last, %cubreak_seen, %cubreak_all;\n\
         mov.u64 %cubreak_part, {carry};\nsub.u64 %cubreak_part, %cubreak_part, %cubreak_all;\n\
         @%cubreak_last atom.global.add.u64 %cubreak_seen, {counter}, %cubreak_part;\n}}\n",
        sizes.concat(),
        mask = (1_u64 << THREAD_BITS) - 1,
        carry = 1_u64 << THREAD_BITS,
    )
}

/// Branches to a label in every launch but the chosen one.
pub fn skip_other_launches(hunt: &Hunt, label: &str) -> String {
    let read = format!("ld.volatile.global.u32 %cubreak_number, [{LAUNCH}]");
    hunt.nth_launch.map(|launch| skip_unless(&read, launch, label)).unwrap_or_default()
}

/// Branches to a label in every thread but the chosen ones.
pub fn skip_others(hunt: &Hunt, label: &str) -> String {
    let mut code = skip_other_launches(hunt, label);
    for (register, index) in [("ctaid", hunt.threads.block), ("tid", hunt.threads.thread)] {
        for (axis, number) in index.into_iter().flat_map(|Index(numbers)| ["x", "y", "z"].into_iter().zip(numbers)) {
            code += &skip_unless(&format!("mov.u32 %cubreak_number, %{register}.{axis}"), number, label);
        }
    }
    code
}

/// `read` is an instruction that sets `%cubreak_number`.
pub fn skip_unless(read: &str, wanted: u32, label: &str) -> String {
    format!(
        "{{\n.reg .b32 %cubreak_number;\n.reg .pred %cubreak_differs;\n{read};\n\
         setp.ne.u32 %cubreak_differs, %cubreak_number, {wanted};\n@%cubreak_differs bra {label};\n}}\n"
    )
}

/// The definition of [`IS_CHOSEN`].
pub fn is_chosen(hunt: &Hunt) -> String {
    format!(
        ".func (.param .b32 func_retval0) {IS_CHOSEN}()\n{{\n.reg .b32 %cubreak_answer;\nmov.u32 %cubreak_answer, 0;\n{}\
         mov.u32 %cubreak_answer, 1;\n$cubreak_answer:\nst.param.b32 [func_retval0+0], %cubreak_answer;\nret;\n}}\n",
        skip_others(hunt, "$cubreak_answer")
    )
}
