//! How GUIDs print.

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::Realm;

#[derive(Default)]
struct GuidNames(Mutex<FxHashMap<i64, String>>);

impl Realm {
    /// Has a GUID print as `name`, or as its digits again.
    pub(crate) fn name_guid(&self, guid: i64, name: Option<String>) {
        let mut names = self.state::<GuidNames>().0.lock();
        match name {
            Some(name) => names.insert(guid, name),
            None => names.remove(&guid),
        };
    }

    /// The GUID's name, or else eleven digits of six bits, in groups of four.
    pub(crate) fn guid_text(&self, guid: i64) -> String {
        const DIGITS: &[u8; 64] = b"#&0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
        if let Some(name) = self.state::<GuidNames>().0.lock().get(&guid) {
            return name.clone();
        }
        if guid == 0 {
            return "0".into();
        }
        let digit = |index: usize| char::from(DIGITS[(guid >> (60 - 6 * index)) as usize % DIGITS.len()]);
        [0..4, 4..8, 8..11].map(|group| group.map(digit).collect::<String>()).join("-")
    }
}
