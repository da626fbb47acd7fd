//! The registers and memory of a thread that is stopped in a system call.

use std::{io, mem, ptr};

use libc::{c_int, c_long, c_void, iovec};
use rustix::io::Errno;

/// No page is smaller, so a read of this much from a boundary is all mapped or not at all.
const SMALLEST_PAGE: u64 = 4096;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Tracee(pub i32);

#[derive(Clone, Copy)]
pub struct Registers(libc::user_regs_struct);

#[cfg(target_arch = "x86_64")]
impl Registers {
    pub fn number(&self) -> c_long {
        self.0.orig_rax as c_long
    }

    pub fn argument_mut(&mut self, at: usize) -> &mut u64 {
        let libc::user_regs_struct { rdi, rsi, rdx, r10, r8, r9, .. } = &mut self.0;
        [rdi, rsi, rdx, r10, r8, r9].into_iter().nth(at).expect("a system call has six arguments")
    }

    pub fn result_mut(&mut self) -> &mut u64 {
        &mut self.0.rax
    }

    /// The registers with which the thread makes its call once more.
    pub fn repeated(self) -> Self {
        Self(libc::user_regs_struct { rip: self.0.rip - 2, rax: self.0.orig_rax, ..self.0 })
    }

    /// Sets the registers of a thread that is entering a call, and makes that call another. -1 skips it.
    pub fn enter(self, tracee: Tracee, number: c_long) -> io::Result<()> {
        tracee.set_registers(Self(libc::user_regs_struct { orig_rax: number as u64, ..self.0 }))
    }
}

#[cfg(target_arch = "aarch64")]
impl Registers {
    pub fn number(&self) -> c_long {
        self.0.regs[8] as c_long
    }

    pub fn argument_mut(&mut self, at: usize) -> &mut u64 {
        &mut self.0.regs[at]
    }

    pub fn result_mut(&mut self) -> &mut u64 {
        &mut self.0.regs[0]
    }

    /// The registers with which the thread makes its call once more.
    pub fn repeated(self) -> Self {
        Self(libc::user_regs_struct { pc: self.0.pc - 4, ..self.0 })
    }

    /// Sets the registers of a thread that is entering a call, and makes that call another. -1 skips it.
    pub fn enter(self, tracee: Tracee, number: c_long) -> io::Result<()> {
        const NT_ARM_SYSTEM_CALL: c_int = 0x404;
        tracee.set_registers(self)?;
        tracee.exchange(libc::PTRACE_SETREGSET as _, NT_ARM_SYSTEM_CALL, &mut (number as c_int))
    }
}

impl Registers {
    pub fn argument(mut self, at: usize) -> u64 {
        *self.argument_mut(at)
    }

    pub fn result(mut self) -> i64 {
        *self.result_mut() as i64
    }

    pub fn with_result(mut self, result: i64) -> Self {
        *self.result_mut() = result as u64;
        self
    }
}

impl Tracee {
    /// A ptrace request that takes a number.
    pub fn request(self, request: c_long, data: c_int) -> io::Result<()> {
        // SAFETY: these requests take no pointer.
        checked(unsafe { libc::ptrace(request as _, self.0, ptr::null_mut::<c_void>(), c_long::from(data)) })
    }

    fn exchange<T>(self, request: c_long, set: c_int, value: &mut T) -> io::Result<()> {
        let mut buffer = iovec { iov_base: ptr::from_mut(value).cast(), iov_len: size_of::<T>() };
        // SAFETY: the kernel stays within the buffer, and any bits are valid registers.
        checked(unsafe { libc::ptrace(request as _, self.0, c_long::from(set), &mut buffer) })
    }

    pub fn registers(self) -> io::Result<Registers> {
        // SAFETY: the struct holds only integers.
        let mut registers: libc::user_regs_struct = unsafe { mem::zeroed() };
        self.exchange(libc::PTRACE_GETREGSET as _, libc::NT_PRSTATUS, &mut registers).map(|()| Registers(registers))
    }

    pub fn set_registers(self, mut registers: Registers) -> io::Result<()> {
        self.exchange(libc::PTRACE_SETREGSET as _, libc::NT_PRSTATUS, &mut registers.0)
    }

    pub fn read(self, address: u64, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        let (ours, theirs) = (span(bytes.as_mut_ptr() as u64, length), span(address, length));
        // SAFETY: our side is a buffer of that length.
        whole(unsafe { libc::process_vm_readv(self.0, &ours, 1, &theirs, 1, 0) }, length).map(|()| bytes)
    }

    pub fn write(self, address: u64, bytes: &[u8]) -> io::Result<()> {
        let (ours, theirs) = (span(bytes.as_ptr() as u64, bytes.len()), span(address, bytes.len()));
        // SAFETY: our side is only read.
        whole(unsafe { libc::process_vm_writev(self.0, &ours, 1, &theirs, 1, 0) }, bytes.len())
    }

    /// A path, without the zero that ends it.
    pub fn read_path(self, mut address: u64) -> io::Result<Vec<u8>> {
        const USUAL_LENGTH: u64 = 256;
        let mut path = Vec::new();
        while path.len() < libc::PATH_MAX as usize {
            let part = self.read(address, (SMALLEST_PAGE - address % SMALLEST_PAGE).min(USUAL_LENGTH) as usize)?;
            let end = memchr::memchr(0, &part);
            path.extend(&part[..end.unwrap_or(part.len())]);
            if end.is_some() {
                return Ok(path);
            }
            address += part.len() as u64;
        }
        Err(Errno::NAMETOOLONG.into())
    }

    /// A list of pointers, without the null that ends it.
    pub fn read_pointers(self, address: u64) -> io::Result<Vec<u64>> {
        let pointer = |at| self.read(at, 8).map(|bytes| u64::from_ne_bytes(bytes.as_chunks().0[0]));
        (address..).step_by(8).map(pointer).take_while(|read| !matches!(read, Ok(0))).collect()
    }
}

fn span(address: u64, length: usize) -> iovec {
    iovec { iov_base: address as *mut c_void, iov_len: length }
}

fn checked(result: c_long) -> io::Result<()> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

fn whole(moved: isize, length: usize) -> io::Result<()> {
    checked(moved as c_long)?;
    if moved as usize == length { Ok(()) } else { Err(Errno::FAULT.into()) }
}
