//! The parts of a function that follow the host's calling convention, for the debugger's calls and `finish`.

use std::fmt::Write;

use super::{
    super::{
        dwarf::{Class, Convention},
        ir::Function,
    },
    layout::Frame,
};

pub const INTEGER_ARGUMENTS: [&str; 6] = ["%rdi", "%rsi", "%rdx", "%rcx", "%r8", "%r9"];
const FLOAT_ARGUMENTS: [&str; 8] = ["%xmm0", "%xmm1", "%xmm2", "%xmm3", "%xmm4", "%xmm5", "%xmm6", "%xmm7"];

/// Whether the DWARF and the PTX describe the same parameters.
pub fn fits(convention: &Convention, function: &Function) -> bool {
    let fits = |classes: &[Class], slot: usize| match function.slots[slot].size {
        17.. => classes.is_empty(),
        size => classes.len() as u64 == size.div_ceil(8),
    };
    convention.parameters.len() == function.parameters.len()
        && convention.parameters.iter().zip(&function.parameters).all(|(classes, &slot)| fits(classes, slot))
        && function.result.is_none_or(|slot| fits(&convention.result, slot))
}

/// Turns the host's arguments into ours: the list of their addresses in `%rdi`, and the result's in `%rsi`.
pub fn gather_arguments(convention: &Convention, function: &Function, frame: &Frame) -> String {
    let is_result_in_memory = function.result.is_some() && convention.result.is_empty();
    let (mut integers, mut floats) = (&INTEGER_ARGUMENTS[usize::from(is_result_in_memory)..], &FLOAT_ARGUMENTS[..]);
    let (mut code, mut on_stack) = (String::new(), 16);
    let mut value = frame.gathered + 8 * function.parameters.len() as i64;
    for (at, (classes, &slot)) in (0..).zip(convention.parameters.iter().zip(&function.parameters)) {
        let needs = |class| classes.iter().filter(|&&own| own == class).count();
        let mut address = value;
        if classes.is_empty() || needs(Class::Integer) > integers.len() || needs(Class::Float) > floats.len() {
            address = on_stack;
            on_stack += function.slots[slot].size.next_multiple_of(8) as i64;
        } else {
            for &class in classes {
                let registers = if class == Class::Integer { &mut integers } else { &mut floats };
                _ = writeln!(code, "movq {}, {value}(%rbp)", registers[0]);
                (*registers, value) = (&registers[1..], value + 8);
            }
        }
        _ = writeln!(code, "lea {address}(%rbp), %rax\nmov %rax, {}(%rbp)", frame.gathered + 8 * at);
    }
    let result = if is_result_in_memory { "mov %rdi, %rsi".into() } else { format!("lea {value}(%rbp), %rsi") };
    code + &format!("{result}\nlea {}(%rbp), %rdi\n", frame.gathered)
}

/// Leaves the result, which has been copied to its place, where the host's convention has it too.
pub fn expose_result(convention: &Convention) -> String {
    let mut code = format!("mov {}(%rbp), %rax\nmov %rax, %rcx\n", Frame::RESULT);
    let (mut integers, mut floats) = (["%rax", "%rdx"].into_iter(), FLOAT_ARGUMENTS.into_iter());
    for (at, &class) in convention.result.iter().enumerate() {
        let register = if class == Class::Integer { integers.next() } else { floats.next() };
        _ = writeln!(code, "movq {}(%rcx), {}", 8 * at, register.unwrap_or_default());
    }
    code
}
