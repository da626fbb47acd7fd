//! How gdb sees kernels on the CPU, and what the runtime leaves for it at a stop.

use anyhow::Result;

use super::{Cpu, emit::layout::BUILT_IN_VARIABLES};
use crate::{
    base::threads::Index,
    debugger::{Debugger, Device, DeviceFilter, LaunchSpec, MiClient, Stop, Waiting, mi::Value, values},
};

/// In device code `$rbx` points at a `Thread`, and those lie at `THREADS_START` of `runtime/device.h`.
const IS_ON_DEVICE: &str = "$rbx / 1099511627776 == 42";
/// `ThreadState` of `runtime/device.h`, for one that waits for no other.
const RUNNABLE: &str = "0";

/// A command that sets one of the runtime's variables, whatever the language of the frame.
fn assignment(of: &str, name: &str, value: &str) -> String {
    format!("with language c++ -- set var *({of} *)&{name} = {value}")
}

/// Nothing, if gdb cannot read them.
fn read_bytes(mi: &mut MiClient, address: &str, count: usize) -> Result<Vec<u8>> {
    let blocks = mi.listed(&format!("-data-read-memory-bytes {address} {count}"), "memory")?;
    let digits = blocks.first().and_then(|block| block.text("contents")).unwrap_or_default().as_bytes();
    Ok(digits.chunks(2).filter_map(|pair| u8::from_str_radix(str::from_utf8(pair).ok()?, 16).ok()).collect())
}

/// The text in one of the runtime's buffers, of which at most `size` bytes are read.
fn read_text(mi: &mut MiClient, name: &str, size: usize) -> Result<String> {
    let bytes = read_bytes(mi, &format!("&{name}"), size)?;
    Ok(String::from_utf8_lossy(bytes.split(|&byte| byte == 0).next().unwrap_or_default()).into())
}

/// Sets the first byte of one of the runtime's variables.
fn write_byte(mi: &mut MiClient, name: &str, value: u8) -> Result<()> {
    mi.ask(&format!("-data-write-memory-bytes &{name} {value:02x}")).map(drop)
}

impl Device for Cpu {
    fn settings(&self, spec: &LaunchSpec) -> Vec<String> {
        let mut lines = vec![
            "set print thread-events off".into(),
            "set $cubreak_watches = 0".into(),
            "set $cubreak_is_locked = 0".into(),
        ];
        let mut hook = |command: &str, body: String| {
            lines.extend(format!("define hook-{command}\n{body}\nend").lines().map(String::from));
        };
        // The runtime can see breakpoints in the code, but neither a watchpoint nor that a thread is being stepped.
        for command in ["watch", "rwatch", "awatch"] {
            hook(command, "set $cubreak_watches = 1".into());
        }
        // A call in another thread would set the stopped one going too. cuda-gdb has no way to prevent that.
        let lock = "set scheduler-locking on\nset $cubreak_is_locked = 1";
        if !spec.debugger.is_cuda_gdb() {
            hook("thread", format!("if $_thread\nif {IS_ON_DEVICE}\n{lock}\nend\nend"));
        }
        let unlock = "if $cubreak_is_locked\nset scheduler-locking replay\nset $cubreak_is_locked = 0\nend";
        let watching = assignment("int", "cubreak_is_watching", "$cubreak_watches");
        for command in ["next", "step", "finish", "until", "advance", "continue", "run"] {
            let stepping = assignment("long", "cubreak_stepping", if command == "continue" { "0" } else { "$rbx" });
            hook(command, format!("if $_thread\n{unlock}\n{watching}\n{stepping}\nend"));
        }
        lines
    }

    fn filter(&self, _: &Debugger) -> DeviceFilter {
        DeviceFilter { condition: Some(IS_ON_DEVICE.into()), test: IS_ON_DEVICE }
    }

    /// By its place, since gdb would disable a condition that names it while the breakpoint is still on the host stub.
    fn built_in(&self, variable: &str, axis: usize) -> String {
        let offset = BUILT_IN_VARIABLES.iter().find(|(name, _)| *name == variable).map_or(0, |(_, offset)| *offset);
        format!("((unsigned *) $rbx)[{}]", offset as usize / 4 + axis)
    }

    fn load_hook(&self) -> Option<&'static str> {
        Some("cubreak_module_loaded")
    }

    fn read_stop(&self, mi: &mut MiClient, stopped: &Value) -> Result<Stop> {
        let mut stop = Stop { is_on_cpu: true, ..Stop::read(stopped) };
        if let Some([block, thread]) = indexes(mi)? {
            (stop.device, stop.block, stop.thread) = (true, Some(block), Some(thread));
            // gdb shows the parameters of a name that it cannot parse, and `name_apart_from_stub` has added one.
            stop.frame.function = stop.frame.function.replace(", ...)", ")");
        }
        if stopped.text("signal-name") == Some("SIGTRAP") {
            let (kind, message) =
                (read_text(mi, "cubreak_stop_kind", 16)?, read_text(mi, "cubreak_stop_message", 2048)?);
            write_byte(mi, "cubreak_stop_kind", 0)?;
            stop.is_refusal = matches!(kind.as_str(), "unsupported" | "error");
            stop.exception = match kind.as_str() {
                "" | "pause" => None,
                "breakpoint" => stopped.text("signal-meaning").map(Into::into),
                _ if stop.is_refusal => Some(format!("a refusal ({message})")),
                "assert" | "trap" => Some(format!("a device exception ({message})")),
                _ => Some(format!("a failed check ({message})")),
            };
        }
        Ok(stop)
    }

    /// Only the block that is running has threads. The runtime brings it to where the debugger can see them.
    fn waiting(&self, mi: &mut MiClient, spec: &LaunchSpec) -> Result<Vec<Waiting>> {
        if read_bytes(mi, "&cubreak_kernel_is_running", 1)? != [1] {
            return Ok(Vec::new());
        }
        write_byte(mi, "cubreak_pause_requested", 1)?;
        write_byte(mi, "cubreak_waiting", 0)?;
        mi.continue_to_stop()?;
        write_byte(mi, "cubreak_pause_requested", 0)?;
        write_byte(mi, "cubreak_stop_kind", 0)?;

        let (threads, mut all) = (mi.listed("-thread-info", "threads")?, Vec::new());
        let groups = read_text(mi, "cubreak_waiting", 8192)?;
        // The last to be looked at is left in focus.
        for group in groups.lines().rev() {
            let [count, state, name] = group.split(' ').collect::<Vec<_>>()[..] else { continue };
            let Some(thread) = threads.iter().find(|thread| thread.text("name") == Some(name)) else { continue };
            mi.demand(&format!("-thread-select {}", thread.text("id").unwrap_or_default()))?;
            let (level, frame) = values::own_frame(&values::frames(mi, "")?, spec).unwrap_or_default();
            let [block, thread] = indexes(mi)?.map_or([None; 2], |both| both.map(Some));
            mi.demand(&format!("-stack-select-frame {level}"))?;
            all.push(Waiting {
                frame,
                threads: count.parse()?,
                device: true,
                barrier: state != RUNNABLE,
                block,
                thread,
            });
        }
        Ok(Waiting::grouped(all))
    }
}

/// The block and the thread in focus, if that is in device code.
fn indexes(mi: &mut MiClient) -> Result<Option<[Index; 2]>> {
    if !matches!(mi.evaluate(IS_ON_DEVICE)?.as_deref(), Ok("true" | "1")) {
        return Ok(None);
    }
    let bytes = read_bytes(mi, "$rbx", 24)?;
    let numbers: Vec<_> = bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
    Ok(match numbers.as_chunks().0 {
        &[thread, block] => Some([Index(block), Index(thread)]),
        _ => None,
    })
}
