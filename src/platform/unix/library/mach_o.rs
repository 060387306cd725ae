//! The smallest Mach-O library for Apple Silicon: a name, absolute symbols and an ad-hoc signature, and no code.

use sha2::{Digest, Sha256};

use crate::platform::library::{Export, put};

const PAGE: usize = 16 << 10;
/// The signature has a digest for each part of this size.
const SIGNED_PAGE: usize = 4096;
const IDENTIFIER: &[u8] = b"libhl\0\0\0";
const BLOB_HEADER_SIZE: usize = 20;
const DIRECTORY_HEADER_SIZE: usize = 88;
const DIGEST_SIZE: usize = 32;

pub(super) fn symbols_only(install_name: &str, exports: &[Export]) -> Vec<u8> {
    let names: Vec<_> = exports.iter().map(|export| format!("_{}", export.name)).collect();
    let mut symbols: Vec<_> =
        names.iter().zip(exports).map(|(name, export)| (name.as_bytes(), export.address)).collect();
    symbols.sort_unstable();
    let mut trie = Vec::new();
    write_node(&mut trie, &symbols, 0);
    trie.resize(trie.len().next_multiple_of(16), 0);

    let mut image = headers(install_name, trie.len(), signature_size(PAGE + trie.len()));
    image.resize(PAGE, 0);
    image.extend(trie);
    image.extend(signature(&image));
    image
}

/// The first page has the headers. The trie and the signature follow it.
fn headers(install_name: &str, trie_size: usize, signature_size: usize) -> Vec<u8> {
    const MACOS_11: u32 = 11 << 16;
    let (mut commands, mut count) = (Vec::new(), 0u32);
    let mut command = |kind: u32, write: &dyn Fn(&mut Vec<u8>)| {
        let mut body = Vec::new();
        write(&mut body);
        body.resize(body.len().next_multiple_of(8), 0);
        put!(commands; kind, body.len() as u32 + 8);
        commands.extend(body);
        count += 1;
    };
    // LC_SEGMENT_64.
    for (name, start, size, access) in [("__TEXT", 0, PAGE, 5u32), ("__LINKEDIT", PAGE, trie_size + signature_size, 1)]
    {
        command(0x19, &|out| {
            out.extend(format!("{name:\0<16}").bytes());
            put!(out; start, size.next_multiple_of(PAGE), start, size, access, access, 0u64);
        });
    }
    // LC_ID_DYLIB, with a version that satisfies every importer, and LC_LOAD_DYLIB.
    for (kind, name, version) in [(0xD, install_name, 0xFFFF_0000u32), (0xC, "/usr/lib/libSystem.B.dylib", 1 << 16)] {
        command(kind, &|out| {
            put!(out; 24u32, 0u32, version, version);
            out.extend(name.bytes().chain([0]));
        });
    }
    // LC_UUID, LC_BUILD_VERSION, LC_SYMTAB, LC_DYSYMTAB, LC_DYLD_EXPORTS_TRIE and LC_CODE_SIGNATURE.
    command(0x1B, &|out| out.extend(&Sha256::digest(install_name)[..16]));
    command(0x32, &|out| put!(out; 1u32, MACOS_11, MACOS_11, 0u32));
    command(0x2, &|out| out.extend([0; 16]));
    command(0xB, &|out| out.extend([0; 72]));
    command(0x8000_0033, &|out| put!(out; PAGE as u32, trie_size as u32));
    command(0x1D, &|out| put!(out; (PAGE + trie_size) as u32, signature_size as u32));

    // MH_MAGIC_64, CPU_TYPE_ARM64, any subtype, MH_DYLIB; MH_NOUNDEFS, MH_DYLDLINK, MH_TWOLEVEL, MH_NO_REEXPORTED_DYLIBS.
    let mut out = Vec::new();
    put!(out; 0xFEED_FACFu32, 0x0100_000Cu32, 0u32, 6u32, count, commands.len() as u32, 0x0010_0085u32, 0u32);
    [out, commands].concat()
}

/// A LEB128 number that is padded to `N` bytes, so that it can be filled in later.
fn number<const N: usize>(value: usize) -> [u8; N] {
    std::array::from_fn(|index| (value >> (7 * index)) as u8 & 0x7F | if index + 1 < N { 0x80 } else { 0 })
}

/// Writes the trie of sorted symbols whose names agree up to `depth`.
fn write_node(trie: &mut Vec<u8>, symbols: &[(&[u8], usize)], depth: usize) {
    const ABSOLUTE: u8 = 2;
    let (ending, longer) = symbols.split_at(symbols.partition_point(|(name, _)| name.len() == depth));
    match ending {
        [] => trie.push(0),
        [(_, address), ..] => trie.extend([10, ABSOLUTE].into_iter().chain(number::<9>(*address))),
    }
    let children: Vec<_> = longer.chunk_by(|a, b| a.0[depth] == b.0[depth]).collect();
    trie.push(children.len() as u8);
    let mut edges = Vec::new();
    for child in &children {
        let (first, last) = (child[0].0, child[child.len() - 1].0);
        let shared = first.iter().zip(last).take_while(|(a, b)| a == b).count();
        trie.extend(first[depth..shared].iter().chain(&[0; 5]));
        edges.push((trie.len() - 4, shared));
    }
    for (child, (link, shared)) in children.into_iter().zip(edges) {
        let offset = number::<4>(trie.len());
        trie[link..link + 4].copy_from_slice(&offset);
        write_node(trie, child, shared);
    }
}

fn signature_size(signed: usize) -> usize {
    BLOB_HEADER_SIZE + DIRECTORY_HEADER_SIZE + IDENTIFIER.len() + signed.div_ceil(SIGNED_PAGE) * DIGEST_SIZE
}

/// Apple Silicon maps no code that is not signed. Signatures are big-endian.
fn signature(image: &[u8]) -> Vec<u8> {
    const AD_HOC_BY_LINKER: usize = 0x2_0002;
    const SHA_256: usize = 2;
    let (size, digests) = (signature_size(image.len()), DIRECTORY_HEADER_SIZE + IDENTIFIER.len());
    let blob = [0xFADE_0CC0, size, 1, 0, BLOB_HEADER_SIZE];
    let directory = [0xFADE_0C02, size - BLOB_HEADER_SIZE, 0x2_0400, AD_HOC_BY_LINKER, digests, DIRECTORY_HEADER_SIZE];
    let format = DIGEST_SIZE << 24 | SHA_256 << 16 | SIGNED_PAGE.ilog2() as usize;
    let pages = [0, image.len().div_ceil(SIGNED_PAGE), image.len(), format];
    // No scatter list, team or 64-bit limit. Then the start, size and flags of the executable segment.
    let rest = [0, 0, 0, 0, 0, 0, 0, 0, 0, PAGE, 0, 0];
    let words =
        [&blob[..], &directory, &pages, &rest].concat().into_iter().flat_map(|word| (word as u32).to_be_bytes());
    words.chain(IDENTIFIER.iter().copied()).chain(image.chunks(SIGNED_PAGE).flat_map(Sha256::digest)).collect()
}
