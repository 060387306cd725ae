//! The smallest DLL that exports what lies outside it.
//!
//! An export is a 32-bit distance from the start of its library. A function's leads to a jump, which reaches anywhere.
//! Data must be within that distance, so the library has a fixed address.

use crate::platform::library::{Export, put};

/// Of sections, in memory and in the file.
const ALIGNMENT: u32 = 0x1000;
const DIRECTORY_SIZE: u32 = 40;
const JUMP_SIZE: u32 = 16;
/// `jmp [rip + 2]`, and padding up to the address.
const JUMP: [u8; 8] = [0xFF, 0x25, 2, 0, 0, 0, 0xCC, 0xCC];

/// `None` if some data is out of reach of `base`.
pub(super) fn exports_only(library_name: &str, exports: &[Export], base: usize) -> Option<Vec<u8>> {
    // The loader looks names up by bisection.
    let mut exports: Vec<_> = exports.iter().collect();
    exports.sort_unstable_by_key(|export| &export.name);
    let count = exports.len() as u32;
    let directory = ALIGNMENT + count * JUMP_SIZE;
    let tables = [0, 4, 8, 10].map(|entry_sizes| directory + DIRECTORY_SIZE + count * entry_sizes);

    let [mut section, mut addresses, mut names, mut ordinals] = [const { Vec::new() }; 4];
    let mut strings = format!("{library_name}\0").into_bytes();
    for (index, export) in (0u32..).zip(exports) {
        section.extend(JUMP.into_iter().chain(export.address.to_le_bytes()));
        let distance = match export.is_function {
            true => ALIGNMENT + index * JUMP_SIZE,
            false => u32::try_from(export.address.checked_sub(base)?).ok()?,
        };
        put!(addresses; distance);
        put!(names; tables[3] + strings.len() as u32);
        put!(ordinals; index as u16);
        strings.extend(export.name.bytes().chain([0]));
    }
    put!(section; 0u64, 0u32, tables[3], 1u32, count, count, tables[0], tables[1], tables[2]);
    section.extend([addresses, names, ordinals, strings].concat());

    let end = ALIGNMENT + section.len() as u32;
    let mut image = headers(base, [directory, end - directory], end.next_multiple_of(ALIGNMENT));
    image.resize(ALIGNMENT as usize, 0);
    image.extend(section);
    image.resize(end.next_multiple_of(ALIGNMENT) as usize, 0);
    Some(image)
}

/// `exports` is the start and size of their directory. One section takes up all that follows the first page.
fn headers(base: usize, exports: [u32; 2], image_size: u32) -> Vec<u8> {
    const X86_64: u16 = 0x8664;
    /// No relocations, executable, large addresses, a DLL.
    const KIND: u16 = 0x2023;
    const CONSOLE: u16 = 3;
    const NX_COMPATIBLE: u16 = 0x100;
    const READABLE_CODE: u32 = 0x6000_0020;
    let section_size = image_size - ALIGNMENT;

    let mut out = b"MZ".to_vec();
    out.resize(0x3C, 0);
    put!(out; 0x40u32, u32::from_le_bytes(*b"PE\0\0"), X86_64, 1u16, 0u32, 0u64, 240u16, KIND);
    // The optional header: sizes, no entry point, the base, alignments, and Windows 6.0 as the oldest.
    put!(out; 0x20Bu16, 0u16, section_size, 0u64, 0u32, ALIGNMENT, base, ALIGNMENT, ALIGNMENT, 6u32, 0u32, 6u32, 0u32);
    put!(out; image_size, ALIGNMENT, 0u32, CONSOLE, NX_COMPATIBLE, 0u128, 0u128, 0u32, 16u32, exports[0], exports[1]);
    out.extend([0; 15 * 8].iter().chain(b".text\0\0\0"));
    put!(out; section_size, ALIGNMENT, section_size, ALIGNMENT, 0u64, 0u32, READABLE_CODE);
    out
}
