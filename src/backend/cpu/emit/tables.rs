//! The C that goes with the assembly: its helpers, and the `ModuleInfo` of `runtime/module.h` that describes it.

use std::{collections::BTreeSet, fmt::Write};

use super::{
    super::{
        ir::{Function, Program},
        reach::CallGraph,
    },
    helpers,
    layout::symbol_index,
    quoted,
};
use crate::artifact::symbol;

/// What `--nan` leaves its finding in. It has no debug info.
const FOUND_BY_SYMBOL: &str = "cubreak_nan";

/// `target` is the architecture that the PTX is for.
pub fn source(program: &Program, target: u32) -> String {
    let mut code = String::from("#include \"generated.h\"\n#include \"module.h\"\n\n");
    for (number, helper) in program.helpers.items.iter().enumerate() {
        code += &helpers::definition(number, helper, "");
    }
    code += "void cubreak_check_access(u64 address, u32 size, Access access, u64 stored) {\n    \
             if (!is_aligned_within(address, size, self->local_start, LOCAL_SIZE))\n        \
             cubreak_access(self, address, size, access, stored);\n}\n";

    for (number, variable) in program.variables.iter().enumerate() {
        code.extend(storage(program, number).map(|name| format!("u64 {name}[{}];\n", variable.size / 8 + 1)));
    }

    let graph = CallGraph::of(program);
    let kernels = program.functions.iter().enumerate().filter(|(_, function)| function.is_kernel);
    let shared = program
        .shared
        .iter()
        .map(|shared| format!("{{{}, {}, {}}}", name(&symbol::readable(shared.name)), shared.offset, shared.size));
    let functions =
        program.functions.iter().map(|function| format!("{{{}, {}}}", function.lines.start, function.lines.end));
    let fields = [
        list("KernelInfo", kernels.map(|(at, function)| kernel(program, at, function, &graph))),
        list("VariableInfo", (0..program.variables.len()).map(|number| variable(program, number))),
        list("SharedInfo", shared),
        list("FunctionInfo", functions),
        list(
            "LineInfo",
            program
                .lines
                .iter()
                .map(|line| format!("{{{}, {}, {}}}", line.file, line.number, u8::from(line.is_probed))),
        ),
        list("Text", program.files.items.iter().map(|path| quoted(path))),
        list("Text", program.refusals.iter().map(|refusal| name(&refusal.what))),
    ];
    _ = write!(
        code,
        "extern const u64 __start_cubreak_functions[] __attribute__((weak, visibility(\"hidden\")));\n\
         extern const s32 __start_cubreak_lines[] __attribute__((weak, visibility(\"hidden\")));\n\
         u64 cubreak_addresses[{}];\n\
         EXPORT const ModuleInfo cubreak_module = {{\n{},\n\
         __start_cubreak_functions, __start_cubreak_lines, cubreak_addresses, {}, {target}}};\n",
        program.variables.len() + program.functions.len() + 1,
        fields.join(",\n"),
        program.dynamic_shared,
    );
    code
}

/// The initialiser of a `LIST`.
fn list(of: &str, items: impl Iterator<Item = impl ToString>) -> String {
    let items: Vec<_> = items.map(|item| item.to_string()).collect();
    if items.is_empty() {
        "{0, 0}".into()
    } else {
        format!("{{(const {of}[]){{{}}}, {}}}", items.join(","), items.len())
    }
}

fn name(text: &str) -> String {
    quoted(text.as_bytes())
}

fn kernel(program: &Program, number: usize, kernel: &Function, graph: &CallGraph) -> String {
    let reachable = graph.reachable(number);
    let functions = || reachable.iter().map(|&function| &program.functions[function]);
    let shared: BTreeSet<_> = functions().flat_map(|function| &function.shared).collect();
    let parameters = kernel.parameters.iter().map(|&slot| kernel.slots[slot]);
    let [x, y, z] = kernel.required_block.unwrap_or_default();
    format!(
        "\n{{{}, {number}, {}, {}, {}, {}, {{{x}, {y}, {z}}}, {}}}",
        name(kernel.name),
        list("ParameterInfo", parameters.map(|slot| format!("{{{}, {}}}", slot.size, slot.align))),
        list("u32", reachable.iter()),
        list("u32", shared.iter()),
        kernel.max_threads.unwrap_or(u64::MAX).min(1024),
        functions().map(|function| function.operations.len()).sum::<usize>(),
    )
}

/// The name of the array that holds a variable, if the debugger looks for it among the symbols.
fn storage(program: &Program, number: usize) -> Option<String> {
    program.variables[number].name.starts_with(FOUND_BY_SYMBOL).then(|| format!("{FOUND_BY_SYMBOL}_{number}"))
}

fn variable(program: &Program, number: usize) -> String {
    let variable = &program.variables[number];
    let relocations = variable.relocations.iter().map(|relocation| {
        let symbol = symbol_index(program, relocation.symbol);
        format!("{{{}, {}, {symbol}, {}, {}}}", relocation.offset, relocation.size, relocation.addend, relocation.shift)
    });
    format!(
        "\n{{{}, {}, {}, {}, {{{}, {}}}, {}, {}}}",
        name(variable.name),
        variable.size,
        u8::from(variable.is_managed),
        u8::from(variable.is_constant),
        quoted(&variable.initial),
        variable.initial.len(),
        list("Relocation", relocations),
        storage(program, number).unwrap_or("0".into()),
    )
}
