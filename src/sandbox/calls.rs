//! Every system call that names a file, and what it does to it. Numbers stand for positions of arguments.

use std::mem::offset_of;

use libc::c_long;

/// The first call that this table is too old to know. Those from here on are refused, as an older kernel would.
pub const FIRST_UNKNOWN: c_long = 452;

/// Calls that could write unseen, and that programs do without.
pub const UNAVAILABLE: [c_long; 3] = [libc::SYS_openat2, libc::SYS_io_uring_setup, libc::SYS_open_by_handle_at];
/// Calls that would change what a path means.
pub const FORBIDDEN: [c_long; 8] = [
    libc::SYS_mount,
    libc::SYS_umount2,
    libc::SYS_move_mount,
    libc::SYS_mount_setattr,
    libc::SYS_chroot,
    libc::SYS_pivot_root,
    libc::SYS_setns,
    libc::SYS_acct,
];

/// Whether a link at the end of a path is followed.
#[derive(Clone, Copy)]
pub enum Follow {
    Always,
    Never,
    /// Unless these flags have `AT_SYMLINK_NOFOLLOW`.
    ByDefault(usize),
    /// If these flags have `AT_SYMLINK_FOLLOW`.
    OnRequest(usize),
}

#[derive(Clone, Copy)]
pub struct PathArgument {
    /// The descriptor that a relative path starts from, if not the current folder.
    pub folder: Option<usize>,
    pub path: usize,
    pub follow: Follow,
}

#[derive(Clone, Copy)]
pub enum Call {
    Read(PathArgument),
    /// With the result's buffer, and the offset of the modification time in it.
    Stat(PathArgument, usize, usize),
    /// The buffer and its size come after the path.
    ReadLink(PathArgument),
    /// With the flags. Without, it is `creat`.
    Open(PathArgument, Option<usize>),
    Create(PathArgument),
    /// Changes content, permissions, owner, times or attributes.
    Change(PathArgument),
    /// `fchmod`, which needs no right to write through the descriptor.
    ChangeMode,
    /// Likewise for an owner or attributes, which mean nothing to a build.
    ChangeAttributes,
    Unlink(PathArgument),
    RemoveFolder(PathArgument),
    /// One of those two, as these flags say.
    Remove(PathArgument, usize),
    Rename(PathArgument, PathArgument, Option<usize>),
    Link(PathArgument, PathArgument),
    /// The arguments come after the path.
    Execute(PathArgument),
    /// `getdents64`, or `getdents` with its older layout.
    List {
        is_old: bool,
    },
    CurrentFolder,
    Bind,
    Connect,
}

impl Call {
    pub fn only_reads(self) -> bool {
        use Call::*;
        matches!(self, Read(_) | Stat(..) | ReadLink(_) | Execute(_) | List { .. } | CurrentFolder)
    }
}

const fn plain(path: usize, follow: Follow) -> PathArgument {
    PathArgument { folder: None, path, follow }
}

const fn at(folder: usize, follow: Follow) -> PathArgument {
    PathArgument { folder: Some(folder), path: folder + 1, follow }
}

const MODIFIED: usize = offset_of!(libc::stat, st_mtime);
/// The offset of `stx_mtime`, which is the same on every processor.
const MODIFIED_IN_STATX: usize = 112;

pub fn all() -> Vec<(c_long, Call)> {
    use Call::*;
    use Follow::*;
    let (followed, itself) = (plain(0, Always), plain(0, Never));
    let common = [
        (libc::SYS_openat, Open(at(0, Always), Some(2))),
        (libc::SYS_newfstatat, Stat(at(0, ByDefault(3)), 2, MODIFIED)),
        (libc::SYS_statx, Stat(at(0, ByDefault(2)), 4, MODIFIED_IN_STATX)),
        (libc::SYS_readlinkat, ReadLink(at(0, Never))),
        (libc::SYS_faccessat, Read(at(0, Always))),
        (libc::SYS_faccessat2, Read(at(0, ByDefault(3)))),
        (libc::SYS_chdir, Read(followed)),
        (libc::SYS_statfs, Read(followed)),
        (libc::SYS_getxattr, Read(followed)),
        (libc::SYS_lgetxattr, Read(itself)),
        (libc::SYS_listxattr, Read(followed)),
        (libc::SYS_llistxattr, Read(itself)),
        (libc::SYS_inotify_add_watch, Read(plain(1, Always))),
        (libc::SYS_getdents64, List { is_old: false }),
        (libc::SYS_getcwd, CurrentFolder),
        (libc::SYS_execve, Execute(followed)),
        (libc::SYS_execveat, Execute(at(0, ByDefault(4)))),
        (libc::SYS_mkdirat, Create(at(0, Never))),
        (libc::SYS_mknodat, Create(at(0, Never))),
        (libc::SYS_symlinkat, Create(at(1, Never))),
        (libc::SYS_linkat, Link(at(0, OnRequest(4)), at(2, Never))),
        (libc::SYS_unlinkat, Remove(at(0, Never), 2)),
        (RENAMEAT, Rename(at(0, Never), at(2, Never), None)),
        (libc::SYS_renameat2, Rename(at(0, Never), at(2, Never), Some(4))),
        (libc::SYS_truncate, Change(followed)),
        (libc::SYS_fchmodat, Change(at(0, Always))),
        (libc::SYS_fchownat, Change(at(0, ByDefault(4)))),
        (libc::SYS_utimensat, Change(at(0, ByDefault(3)))),
        (libc::SYS_setxattr, Change(followed)),
        (libc::SYS_lsetxattr, Change(itself)),
        (libc::SYS_removexattr, Change(followed)),
        (libc::SYS_lremovexattr, Change(itself)),
        (libc::SYS_fchmod, ChangeMode),
        (libc::SYS_fchown, ChangeAttributes),
        (libc::SYS_fsetxattr, ChangeAttributes),
        (libc::SYS_fremovexattr, ChangeAttributes),
        (libc::SYS_bind, Bind),
        (libc::SYS_connect, Connect),
    ];
    #[cfg(target_arch = "x86_64")]
    let older = [
        (libc::SYS_open, Open(followed, Some(1))),
        (libc::SYS_creat, Open(followed, None)),
        (libc::SYS_stat, Stat(followed, 1, MODIFIED)),
        (libc::SYS_lstat, Stat(itself, 1, MODIFIED)),
        (libc::SYS_readlink, ReadLink(itself)),
        (libc::SYS_access, Read(followed)),
        (libc::SYS_getdents, List { is_old: true }),
        (libc::SYS_mkdir, Create(itself)),
        (libc::SYS_mknod, Create(itself)),
        (libc::SYS_symlink, Create(plain(1, Never))),
        (libc::SYS_link, Link(itself, plain(1, Never))),
        (libc::SYS_unlink, Unlink(itself)),
        (libc::SYS_rmdir, RemoveFolder(itself)),
        (libc::SYS_rename, Rename(itself, plain(1, Never), None)),
        (libc::SYS_chmod, Change(followed)),
        (libc::SYS_chown, Change(followed)),
        (libc::SYS_lchown, Change(itself)),
        (libc::SYS_utime, Change(followed)),
        (libc::SYS_utimes, Change(followed)),
        (libc::SYS_futimesat, Change(at(0, Always))),
    ];
    #[cfg(target_arch = "aarch64")]
    let older = [];
    common.into_iter().chain(older).collect()
}

#[cfg(target_arch = "x86_64")]
const RENAMEAT: c_long = libc::SYS_renameat;
#[cfg(target_arch = "aarch64")]
const RENAMEAT: c_long = 38;
