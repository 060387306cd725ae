//! Conversion between instants and calendar dates, by the system's time zone rules.

use crate::platform::calendar::{Civil, Zone};

/// The date at `seconds` after the start of 1970 in UTC.
pub(crate) fn civil(seconds: i64, zone: Zone) -> Option<Civil> {
    let convert = match zone {
        Zone::Local => libc::localtime_r,
        Zone::Utc => libc::gmtime_r,
    };
    let mut fields = blank();
    // SAFETY: both pointers are to live locals.
    if unsafe { convert(&seconds, &mut fields) }.is_null() {
        return None;
    }
    Some(Civil {
        year: fields.tm_year + 1900,
        month: fields.tm_mon,
        day: fields.tm_mday,
        hour: fields.tm_hour,
        minute: fields.tm_min,
        second: fields.tm_sec,
        weekday: fields.tm_wday,
    })
}

/// The instant of a local date, or -1 if there is none.
pub(crate) fn local_seconds(date: Civil) -> i64 {
    let mut fields = libc::tm {
        tm_year: date.year.wrapping_sub(1900),
        tm_mon: date.month,
        tm_mday: date.day,
        tm_hour: date.hour,
        tm_min: date.minute,
        tm_sec: date.second,
        tm_isdst: -1,
        ..blank()
    };
    // SAFETY: the pointer is to a live local.
    unsafe { libc::mktime(&mut fields) }
}

fn blank() -> libc::tm {
    // SAFETY: the structure holds only integers and a nullable pointer.
    unsafe { std::mem::zeroed() }
}
