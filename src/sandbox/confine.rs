//! The first steps of a sandboxed command: it waits for its tracer, gives up its rights, and starts.

use std::{
    ffi::OsString,
    io::{self, Read},
    mem::offset_of,
    os::unix::process::CommandExt,
    path::Path,
    process::Command,
};

use anyhow::{Context, Result, bail};
use landlock::{
    ABI, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreated, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};
use libc::{BPF_ABS, BPF_JEQ, BPF_JGE, BPF_JMP, BPF_JSET, BPF_K, BPF_LD, BPF_RET, BPF_W, seccomp_data, sock_filter};
use rustix::process::{Resource, Rlimit, setrlimit};

use super::{
    Reads,
    calls::{self, Call},
};

/// The first argument with which cubreak starts itself for this.
pub const SUBCOMMAND: &str = "sandboxed-command";

#[cfg(target_arch = "x86_64")]
const AUDIT_ARCH: u32 = 0xc000_003e;
#[cfg(target_arch = "aarch64")]
const AUDIT_ARCH: u32 = 0xc000_00b7;
/// `FS_IOC_SETFLAGS` and `FS_IOC_FSSETXATTR`, as `chattr` uses on a file that is open for reading.
const ATTRIBUTE_REQUESTS: [u32; 2] = [0x4008_6602, 0x401c_5820];

/// Takes the workspace, the folder to start in, and the command. Returns only if it cannot start that.
pub fn start(arguments: &[OsString]) -> Result<u8> {
    let [workspace, folder, program, arguments @ ..] = arguments else { bail!("no command was given") };
    let mut reads = [0];
    io::stdin().read_exact(&mut reads).context("no tracer is attached")?;
    // The kernel writes a core file with no system call.
    setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?;
    if let Ok(rules) = landlock_rules() {
        let rules = rules.add_rules(path_beneath_rules([workspace], AccessFs::from_write(ABI::V3)))?;
        rules
            .add_rules(path_beneath_rules(["/dev", "/proc"], AccessFs::WriteFile | AccessFs::Truncate))?
            .restrict_self()?;
    }
    install(&filter(reads == [Reads::Traced as u8]))
        .context("cubreak cannot protect your files from a build here: seccomp is not available")?;
    let error = Command::new(program).args(arguments).current_dir(folder).exec();
    Err(error).with_context(|| format!("cannot run {} in {}", program.display(), Path::new(folder).display()))
}

fn landlock_rules() -> Result<RulesetCreated, RulesetError> {
    // The first version of Landlock forbids every move between folders, and builds need those.
    let needed = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::Refer)?;
    needed.set_compatibility(CompatLevel::BestEffort).handle_access(AccessFs::from_write(ABI::V3))?.create()
}

pub fn has_landlock() -> bool {
    landlock_rules().is_ok()
}

fn filter(traces_reads: bool) -> Vec<sock_filter> {
    let step = |code: u32, k: u32, jt: u8, jf: u8| sock_filter { code: code as u16, jt, jf, k };
    let load = |offset: usize| step(BPF_LD | BPF_W | BPF_ABS, offset as u32, 0, 0);
    let give = |verdict: u32| step(BPF_RET | BPF_K, verdict, 0, 0);
    let fail = |error: i32| libc::SECCOMP_RET_ERRNO | error as u32;
    let when = |test: u32, value: u32, verdict: u32| vec![step(BPF_JMP | test | BPF_K, value, 0, 1), give(verdict)];
    let number = load(offset_of!(seccomp_data, nr));
    let with_argument = |call: libc::c_long, at: usize, test: u32, value: u32, verdict: u32| {
        let argument = load(offset_of!(seccomp_data, args) + 8 * at);
        [vec![step(BPF_JMP | BPF_JEQ | BPF_K, call as u32, 0, 4), argument], when(test, value, verdict), vec![number]]
            .concat()
    };

    let mut steps = vec![load(offset_of!(seccomp_data, arch)), step(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH, 1, 0)];
    steps.extend([give(libc::SECCOMP_RET_KILL_PROCESS), number]);
    steps.extend(when(BPF_JGE, calls::FIRST_UNKNOWN as u32, fail(libc::ENOSYS)));
    // This is how the C library does `fstat`, which is frequent and names no file.
    steps.extend(with_argument(libc::SYS_newfstatat, 3, BPF_JSET, libc::AT_EMPTY_PATH as u32, libc::SECCOMP_RET_ALLOW));
    // It would shut the tracer out of the process's memory.
    steps.extend(with_argument(libc::SYS_prctl, 0, BPF_JEQ, libc::PR_SET_DUMPABLE as u32, fail(0)));
    for request in ATTRIBUTE_REQUESTS {
        steps.extend(with_argument(libc::SYS_ioctl, 1, BPF_JEQ, request, fail(libc::EOPNOTSUPP)));
    }
    let mut traced = Vec::new();
    for (call, effect) in calls::all() {
        match effect {
            Call::Open(_, Some(flags)) if !traces_reads => {
                let writing = libc::O_ACCMODE | libc::O_CREAT | libc::O_TRUNC;
                steps.extend(with_argument(call, flags, BPF_JSET, writing as u32, libc::SECCOMP_RET_TRACE));
            }
            _ if traces_reads || !effect.only_reads() => traced.push((call, libc::SECCOMP_RET_TRACE)),
            _ => {}
        }
    }
    let unavailable = calls::UNAVAILABLE.map(|call| (call, fail(libc::ENOSYS)));
    for (call, verdict) in
        traced.into_iter().chain(unavailable).chain(calls::FORBIDDEN.map(|call| (call, fail(libc::EPERM))))
    {
        steps.extend(when(BPF_JEQ, call as u32, verdict));
    }
    steps.push(give(libc::SECCOMP_RET_ALLOW));
    steps
}

fn install(steps: &[sock_filter]) -> io::Result<()> {
    let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_ptr().cast_mut() };
    // Before Linux 5.16 a filter would otherwise turn on defences against speculation, which slow a compiler down.
    let keeps_speed = libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the kernel copies the program, which outlives the calls.
    let is_installed = unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && [keeps_speed, 0]
                .iter()
                .any(|&flags| libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &program) == 0)
    };
    if is_installed { Ok(()) } else { Err(io::Error::last_os_error()) }
}
