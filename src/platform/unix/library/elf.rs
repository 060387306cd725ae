//! The smallest 64-bit ELF library: one segment with a name and absolute symbols, and no code.

use crate::platform::library::{Export, put};

const MACHINE: u16 = if cfg!(target_arch = "aarch64") { libc::EM_AARCH64 } else { libc::EM_X86_64 };
const HEADER_SIZE: u16 = 64;
const SEGMENT_SIZE: u16 = 56;
const SEGMENTS: u16 = 3;
const SYMBOL_SIZE: u64 = 24;
/// A multiple of every page size.
const ALIGNMENT: u64 = 64 << 10;

pub(super) fn symbols_only(library_name: &str, exports: &[Export]) -> Vec<u8> {
    let mut strings = format!("\0{library_name}\0").into_bytes();
    let mut symbols = vec![0; SYMBOL_SIZE as usize];
    for export in exports {
        const GLOBAL_OBJECT: u8 = 0x11;
        const GLOBAL_FUNCTION: u8 = 0x12;
        const SHN_ABS: u16 = 0xFFF1;
        let kind = if export.is_function { GLOBAL_FUNCTION } else { GLOBAL_OBJECT };
        put!(symbols; strings.len() as u32, kind, 0u8, SHN_ABS, export.address as u64, 0u64);
        strings.extend(export.name.bytes().chain([0]));
    }

    let mut image = vec![0; usize::from(HEADER_SIZE + SEGMENTS * SEGMENT_SIZE)];
    let mut append = |part: &[u8]| {
        let start = image.len().next_multiple_of(size_of::<u64>());
        image.resize(start, 0);
        image.extend(part);
        start as u64
    };
    let (hash, symbols, names) = (append(&hash_table(exports)), append(&symbols), append(&strings));
    // DT_SONAME, DT_HASH, DT_STRTAB, DT_SYMTAB, DT_STRSZ, DT_SYMENT and DT_NULL.
    let tags = [[14, 1], [4, hash], [5, names], [6, symbols], [10, strings.len() as u64], [11, SYMBOL_SIZE], [0, 0]];
    let dynamic = append(&tags.as_flattened().iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());

    let headers = headers(dynamic, image.len() as u64);
    image[..headers.len()].copy_from_slice(&headers);
    image
}

/// The file's header and its segments'. The dynamic section is last in the file.
fn headers(dynamic: u64, end: u64) -> Vec<u8> {
    let mut out = b"\x7FELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    put!(out; libc::ET_DYN, MACHINE, libc::EV_CURRENT, 0u64, u64::from(HEADER_SIZE), 0u64, 0u32);
    put!(out; HEADER_SIZE, SEGMENT_SIZE, SEGMENTS, 0u16, 0u16, 0u16);
    // Without the last, the loader would make every stack executable.
    let segments: [_; SEGMENTS as usize] =
        [(libc::PT_LOAD, 0..end, ALIGNMENT), (libc::PT_DYNAMIC, dynamic..end, 8), (libc::PT_GNU_STACK, 0..0, 16)];
    for (kind, range, alignment) in segments {
        let (start, size) = (range.start, range.end - range.start);
        put!(out; kind, libc::PF_R | libc::PF_W, start, start, start, size, size, alignment);
    }
    out
}

/// Every later look-up in the process passes through this table, so it is sparse.
fn hash_table(exports: &[Export]) -> Vec<u8> {
    let (mut buckets, mut chains) = (vec![0u32; exports.len() * 2 + 1], vec![0]);
    for export in exports {
        let bucket = hash(&export.name) as usize % buckets.len();
        let symbol = chains.len() as u32;
        chains.push(std::mem::replace(&mut buckets[bucket], symbol));
    }
    let counts = [buckets.len() as u32, chains.len() as u32];
    [&counts[..], &buckets, &chains].concat().into_iter().flat_map(u32::to_le_bytes).collect()
}

/// The System V ABI's hash of a symbol's name.
fn hash(name: &str) -> u32 {
    name.bytes().fold(0, |hash: u32, byte| {
        let hash = (hash << 4).wrapping_add(byte.into());
        (hash ^ (hash >> 24 & 0xF0)) & 0x0FFF_FFFF
    })
}
