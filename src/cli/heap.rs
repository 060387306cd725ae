//! `--heap-snapshot`, which writes snapshots of the running program, and `hlift heap`, which reports on them.

use std::io;
use std::path::{self, Path};

use super::console::{complain, show};
use super::error::{Result, in_file};
use super::profile::file_for;
use crate::platform::signals;
use crate::{host, snapshot};

const EXTENSION: &str = "heapsnapshot";

/// Prints what takes the memory in the last file, and what has grown since the one before it.
pub(super) fn report(first: &Path, second: Option<&Path>) -> Result {
    let read = |file| snapshot::read(file).map_err(in_file(file));
    show(match second {
        None => snapshot::report(None, &read(first)?),
        Some(second) => {
            let (earlier, later) = snapshot::both(|| read(first), || read(second));
            snapshot::report(Some(&earlier?), &later?)
        }
    })
}

/// Starts to answer requests for snapshots, and gives what writes the last one.
///
/// That goes to `file`, or else is named after the module. The others have a number too: `game.1.heapsnapshot`.
pub(super) fn start(file: Option<&Path>, module: &Path) -> io::Result<impl FnOnce() + Send + use<>> {
    // The program may change its directory.
    let file = file.map_or_else(|| file_for(module, EXTENSION), path::absolute)?;
    let (stem, mut count) = (file.clone(), 0);
    signals::on_report_request(move || {
        count += 1;
        write(&stem.with_extension(format!("{count}.{EXTENSION}")));
    })?;
    Ok(move || write(&file))
}

fn write(file: &Path) {
    match host::heap::write_snapshot(file) {
        Ok(()) => complain(format_args!("the heap snapshot is in {}", file.display())),
        Err(error) => complain(error),
    }
}
