//! A folder of the view as `getdents` gives it, a buffer at a time.

use std::{
    ffi::OsString,
    fs::FileType,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
    io,
    os::unix::ffi::OsStrExt,
};

use rustix::io::Errno;

use super::view::Listed;

pub struct Record {
    /// It does not depend on other names, so a reader loses no place when files come and go.
    position: u64,
    name: OsString,
    inode: u64,
    kind: u8,
}

pub fn records(listing: Vec<Listed>) -> Vec<Record> {
    let kind_of = |kind: FileType| match () {
        () if kind.is_dir() => libc::DT_DIR,
        () if kind.is_file() => libc::DT_REG,
        () if kind.is_symlink() => libc::DT_LNK,
        () => libc::DT_UNKNOWN,
    };
    let dots = [".", ".."].map(|name| Record { position: 0, name: name.into(), inode: 1, kind: libc::DT_DIR });
    let named = listing.into_iter().map(|Listed { name, inode, kind, rank }| {
        // The user's files keep their order, on which a link's may depend. Some file systems take only 31 bits.
        let hashed = || (1 << 30) + (BuildHasherDefault::<DefaultHasher>::new().hash_one(&name) >> 35);
        let position = rank.map_or_else(hashed, |rank| 1 + rank as u64);
        Record { position, name, inode, kind: kind_of(kind) }
    });
    let mut records: Vec<_> = dots.into_iter().chain(named).collect();
    records.sort_by_key(|record| record.position);
    records
}

/// The records from `position` on that fit in `room` bytes, and the position after them.
pub fn next(records: &[Record], mut position: u64, room: usize, is_old: bool) -> io::Result<(Vec<u8>, u64)> {
    let rest = &records[records.partition_point(|record| record.position < position)..];
    let mut bytes = Vec::new();
    for alike in rest.chunk_by(|one, other| one.position == other.position) {
        let encoded: Vec<_> = alike.iter().flat_map(|record| record.encoded(is_old)).collect();
        if bytes.len() + encoded.len() > room {
            return if bytes.is_empty() { Err(Errno::INVAL.into()) } else { Ok((bytes, position)) };
        }
        bytes.extend(encoded);
        position = alike[0].position + 1;
    }
    Ok((bytes, position))
}

impl Record {
    /// The kind stands before the name or, in the old layout, in the last byte.
    fn encoded(&self, is_old: bool) -> Vec<u8> {
        const HEADER: usize = 18;
        let length = (HEADER + self.name.len() + 2).next_multiple_of(8);
        let mut bytes = [self.inode.to_ne_bytes(), (self.position + 1).to_ne_bytes()].concat();
        bytes.extend((length as u16).to_ne_bytes());
        bytes.extend((!is_old).then_some(self.kind));
        bytes.extend(self.name.as_bytes());
        bytes.resize(length - 1, 0);
        bytes.push(if is_old { self.kind } else { 0 });
        bytes
    }
}
