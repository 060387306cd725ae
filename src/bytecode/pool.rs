//! Tables of byte strings, each kept in one buffer as in the file.

/// Strings laid end to end, each followed by a NUL. They need not be UTF-8: version 4 keeps resources here.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Strings {
    pub(super) data: Vec<u8>,
    /// Where each string's NUL is.
    pub(super) ends: Vec<u32>,
}

impl Strings {
    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    #[inline]
    pub(crate) fn get(&self, index: usize) -> &[u8] {
        let terminated = self.get_with_nul(index);
        &terminated[..terminated.len() - 1]
    }

    #[inline]
    pub(super) fn get_with_nul(&self, index: usize) -> &[u8] {
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous] as usize + 1);
        &self.data[start..=self.ends[index] as usize]
    }

    pub(super) fn push(&mut self, string: &[u8]) -> u32 {
        self.data.extend_from_slice(string);
        self.ends.push(self.data.len() as u32);
        self.data.push(0);
        self.ends.len() as u32 - 1
    }
}

/// Blocks of bytes laid end to end. Only their starts are recorded, in ascending order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Blocks {
    pub(super) data: Vec<u8>,
    pub(super) starts: Vec<u32>,
}

impl Blocks {
    pub(super) fn get(&self, index: usize) -> &[u8] {
        let end = self.starts.get(index + 1).map_or(self.data.len(), |&next| next as usize);
        &self.data[self.starts[index] as usize..end]
    }

    pub(super) fn push(&mut self, block: &[u8]) -> u32 {
        self.starts.push(self.data.len() as u32);
        self.data.extend_from_slice(block);
        self.starts.len() as u32 - 1
    }
}
