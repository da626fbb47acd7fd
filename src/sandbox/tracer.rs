//! The ptrace loop: takes each stopped system call to `redirect`, and carries out the answer.

use std::{collections::HashMap, io, os::unix::process::ExitStatusExt, process::ExitStatus};

use libc::{c_int, c_long};

use super::{
    View, calls,
    redirect::{self, Answer, Listings, Value},
    tracee::{Registers, Tracee},
};

/// The least that is mapped in a tracee for new arguments. Its stack will not do: Go's are tiny.
const SCRATCH_SIZE: usize = 16 << 10;
/// What `PTRACE_O_TRACESYSGOOD` makes of the stop at the end of a call.
const CALL_ENDED: c_int = libc::SIGTRAP | 0x80;

/// What is left to do when a call ends. A program expects its registers back as they were.
enum Pending {
    Restore(Registers),
    RestoreWithResult(Registers, i64),
    Overwrite(Registers, u64, Vec<u8>),
    /// The call was replaced by an `mmap` of this size, and is to be made again.
    Repeat(Registers, usize),
}

#[derive(Default)]
struct Thread {
    /// The address and size of its memory for new arguments.
    scratch: (u64, usize),
    pending: Option<Pending>,
}

pub fn attach(pid: u32) -> io::Result<()> {
    let children = libc::PTRACE_O_TRACEFORK | libc::PTRACE_O_TRACEVFORK | libc::PTRACE_O_TRACECLONE;
    let stops = libc::PTRACE_O_TRACESECCOMP | libc::PTRACE_O_TRACEEXEC | libc::PTRACE_O_TRACESYSGOOD;
    Tracee(pid as i32).request(libc::PTRACE_SEIZE as _, children | stops | libc::PTRACE_O_EXITKILL)
}

/// Serves the process and all that it starts, until it ends.
pub fn follow(first: u32, view: &mut View) -> io::Result<ExitStatus> {
    let calls: HashMap<_, _> = calls::all().into_iter().collect();
    let (mut threads, mut listings) = (HashMap::<Tracee, Thread>::new(), Listings::default());
    loop {
        let mut status = 0;
        // SAFETY: `status` is a valid place. Other threads' children are left to them.
        let tracee = Tracee(unsafe { libc::waitpid(-1, &mut status, libc::__WALL | libc::__WNOTHREAD) });
        if tracee.0 < 0 {
            match io::Error::last_os_error() {
                error if error.kind() == io::ErrorKind::Interrupted => continue,
                error => return Err(error),
            }
        }
        if !libc::WIFSTOPPED(status) {
            if tracee.0 as u32 == first {
                return Ok(ExitStatus::from_raw(status));
            }
            threads.remove(&tracee);
            continue;
        }
        let thread = threads.entry(tracee).or_default();
        let (mut request, mut signal) = (libc::PTRACE_CONT as c_long, 0);
        let served = match (status >> 16, libc::WSTOPSIG(status)) {
            (libc::PTRACE_EVENT_SECCOMP, _) => tracee.registers().and_then(|registers| {
                // Only another filter, of the command's own, stops a call that is not in the table.
                let Some(&call) = calls.get(&registers.number()) else { return Ok(()) };
                thread.enter(tracee, registers, redirect::answer(call, tracee, registers, view, &mut listings))
            }),
            (0, CALL_ENDED) => thread.leave(tracee),
            (libc::PTRACE_EVENT_EXEC, _) => {
                *thread = Default::default();
                Ok(())
            }
            (libc::PTRACE_EVENT_STOP, stop) if stop != libc::SIGTRAP => {
                request = libc::PTRACE_LISTEN as _;
                Ok(())
            }
            (0, received) => {
                signal = received;
                Ok(())
            }
            _ => Ok(()),
        };
        if thread.pending.is_some() {
            request = libc::PTRACE_SYSCALL as _;
        }
        // A thread may be killed at any moment. After any other failure its call must not go ahead.
        let resumed = served.and_then(|()| tracee.request(request, signal));
        if let Some(error) = resumed.err().filter(|error| error.raw_os_error() != Some(libc::ESRCH)) {
            return Err(error);
        }
    }
}

impl Thread {
    fn enter(&mut self, tracee: Tracee, original: Registers, answer: Answer) -> io::Result<()> {
        let (mut registers, mut number) = (original, original.number());
        let mut call_instead = |other, arguments: &[(usize, u64)]| {
            arguments.iter().for_each(|&(at, value)| *registers.argument_mut(at) = value);
            number = other;
        };
        self.pending = Some(match answer {
            Answer::Proceed { arguments, overwrite: None } if arguments.is_empty() => return Ok(()),
            Answer::Return(result) => return original.with_result(result).enter(tracee, -1),
            Answer::Seek { position, result } => {
                call_instead(libc::SYS_lseek, &[(1, position), (2, libc::SEEK_SET as u64)]);
                Pending::RestoreWithResult(original, result)
            }
            Answer::Proceed { arguments, overwrite } => {
                let (bytes, addresses) = lay_out(arguments, self.scratch.0);
                if bytes.len() > self.scratch.1 {
                    let size = bytes.len().max(SCRATCH_SIZE);
                    let (rights, sort) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
                    let values = [0, size as u64, rights as u64, sort as u64, u64::MAX, 0];
                    call_instead(libc::SYS_mmap, &Vec::from_iter(values.into_iter().enumerate()));
                    Pending::Repeat(original, size)
                } else {
                    tracee.write(self.scratch.0, &bytes)?;
                    call_instead(original.number(), &addresses);
                    overwrite.map_or(Pending::Restore(original), |(at, bytes)| Pending::Overwrite(original, at, bytes))
                }
            }
        });
        registers.enter(tracee, number)
    }

    fn leave(&mut self, tracee: Tracee) -> io::Result<()> {
        let result = tracee.registers()?.result();
        tracee.set_registers(match self.pending.take() {
            None => return Ok(()),
            Some(Pending::Repeat(original, size)) if result >= 0 => {
                self.scratch = (result as u64, size);
                original.repeated()
            }
            Some(Pending::Overwrite(original, address, bytes)) if result >= 0 => {
                tracee.write(address, &bytes)?;
                original.with_result(result)
            }
            Some(Pending::RestoreWithResult(original, own)) if result >= 0 => original.with_result(own),
            Some(
                Pending::Restore(original)
                | Pending::RestoreWithResult(original, _)
                | Pending::Overwrite(original, ..)
                | Pending::Repeat(original, _),
            ) => original.with_result(result),
        })
    }
}

/// The bytes of new arguments as they lie from `base` on, and the address of each.
fn lay_out(arguments: Vec<(usize, Value)>, base: u64) -> (Vec<u8>, Vec<(usize, u64)>) {
    let mut bytes = Vec::new();
    let mut put = |data: &[u8]| {
        let address = base + bytes.len() as u64;
        bytes.extend(data);
        // At least one zero, to end a text, and as many as keep a list aligned.
        bytes.resize((bytes.len() + 1).next_multiple_of(8), 0);
        address
    };
    let place = |(at, value)| match value {
        Value::Text(text) => (at, put(&text)),
        Value::List { first, rest } => {
            let pointers: Vec<_> = first.iter().map(|text| put(text)).chain(rest).chain([0]).collect();
            (at, put(&pointers.into_iter().flat_map(u64::to_ne_bytes).collect::<Vec<_>>()))
        }
    };
    let addresses = arguments.into_iter().map(place).collect();
    (bytes, addresses)
}
