//! Where things are, as the assembly, its DWARF and `runtime/device.h` must agree.

use gimli::{DwOp, constants as dw};

use super::super::ir::{Function, Operation, Program, Symbol};

/// `%rbx` holds the running `Thread`.
pub const THREAD_REGISTER: DwOp = dw::DW_OP_breg3;
pub const FRAME_REGISTER: DwOp = dw::DW_OP_breg6;
/// With their offsets in a `Thread`.
pub const BUILT_IN_VARIABLES: [(&str, i64); 4] =
    [("threadIdx", 0), ("blockIdx", 12), ("blockDim", 24), ("gridDim", 36)];
/// The shared memory of the one worker that runs debuggable code.
pub const FIRST_SHARED_WINDOW: u64 = 0x2800_0000_0000;
/// What registers and locals hold before they are written.
pub const UNWRITTEN: u64 = 0xcdcd_cdcd_cdcd_cdcd;

/// Its place in the module's table of addresses.
pub fn symbol_index(program: &Program, symbol: Symbol) -> usize {
    match symbol {
        Symbol::Variable(variable) => variable,
        Symbol::Function(function) => program.variables.len() + function,
    }
}

/// A function's frame in the debuggable code. Offsets are from `%rbp`.
pub struct Frame {
    /// For each slot that is not in local memory.
    pub slots: Vec<i64>,
    /// Where the arguments of a call from the debugger are gathered.
    pub gathered: i64,
    pub size: i64,
}

impl Frame {
    /// Holds the start of the function's local memory.
    pub const LOCAL: i64 = -8;
    /// Holds where the result goes.
    pub const RESULT: i64 = -16;

    pub fn of(function: &Function) -> Self {
        let mut end = Self::RESULT - 8 * function.registers.len() as i64;
        let mut take = |size: u64| {
            end -= size.next_multiple_of(8) as i64;
            end
        };
        let slots = function.slots.iter().map(|slot| if slot.local.is_some() { 0 } else { take(slot.size) }).collect();
        // Each has its address, and up to two registers' worth of value. Then comes the result.
        let gathered = take(24 * function.parameters.len() as u64 + 16);
        let arguments = function.operations.iter().map(|operation| match operation {
            Operation::Call { arguments, .. } => arguments.len() as u64,
            _ => 0,
        });
        let size = take(8 * arguments.max().unwrap_or(0)).unsigned_abs().next_multiple_of(16) as i64;
        Self { slots, gathered, size }
    }

    pub fn register(&self, register: usize) -> i64 {
        Self::RESULT - 8 * (register as i64 + 1)
    }
}
