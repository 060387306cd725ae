//! Conversion between instants and calendar dates. The C library's would refuse every date before 1970.

use std::ptr;

use windows_sys::Win32::Foundation::{FILETIME, SYSTEMTIME};
use windows_sys::Win32::System::Time::{
    FileTimeToSystemTime, SystemTimeToFileTime, SystemTimeToTzSpecificLocalTime, TzSpecificLocalTimeToSystemTime,
};

use super::check;
use crate::platform::calendar::{Civil, Zone};

const TICKS_PER_SECOND: i64 = 10_000_000;
const SECONDS_FROM_1601_TO_1970: i64 = 11_644_473_600;

fn date_at(seconds: i64) -> Option<SYSTEMTIME> {
    let ticks = seconds.checked_add(SECONDS_FROM_1601_TO_1970)?.checked_mul(TICKS_PER_SECOND)?;
    let time = FILETIME { dwLowDateTime: ticks as u32, dwHighDateTime: (ticks >> 32) as u32 };
    let mut date = SYSTEMTIME::default();
    // SAFETY: both pointers are to live locals.
    check(unsafe { FileTimeToSystemTime(&time, &mut date) }).ok().map(|()| date)
}

fn seconds_at(date: &SYSTEMTIME) -> Option<i64> {
    let mut time = FILETIME::default();
    // SAFETY: both pointers are to live values.
    check(unsafe { SystemTimeToFileTime(date, &mut time) }).ok()?;
    Some(
        (i64::from(time.dwHighDateTime) << 32 | i64::from(time.dwLowDateTime)) / TICKS_PER_SECOND
            - SECONDS_FROM_1601_TO_1970,
    )
}

/// The date at `seconds` after the start of 1970 in UTC.
pub(crate) fn civil(seconds: i64, zone: Zone) -> Option<Civil> {
    let mut date = date_at(seconds)?;
    if let (Zone::Local, utc) = (zone, date) {
        // SAFETY: null stands for the current zone, and the other pointers are to live locals.
        check(unsafe { SystemTimeToTzSpecificLocalTime(ptr::null(), &utc, &mut date) }).ok()?;
    }
    Some(Civil {
        year: date.wYear.into(),
        month: i32::from(date.wMonth) - 1,
        day: date.wDay.into(),
        hour: date.wHour.into(),
        minute: date.wMinute.into(),
        second: date.wSecond.into(),
        weekday: date.wDayOfWeek.into(),
    })
}

/// The instant of a local date, or -1 if there is none.
pub(crate) fn local_seconds(date: Civil) -> i64 {
    let convert = || {
        let month = SYSTEMTIME {
            wYear: date.year.checked_add(date.month.div_euclid(12))?.try_into().ok()?,
            wMonth: date.month.rem_euclid(12) as u16 + 1,
            wDay: 1,
            ..SYSTEMTIME::default()
        };
        let [day, hour, minute, second] = [date.day, date.hour, date.minute, date.second].map(i64::from);
        let local = date_at(seconds_at(&month)? + (((day - 1) * 24 + hour) * 60 + minute) * 60 + second)?;
        let mut utc = SYSTEMTIME::default();
        // SAFETY: null stands for the current zone, and the other pointers are to live locals.
        check(unsafe { TzSpecificLocalTimeToSystemTime(ptr::null(), &local, &mut utc) }).ok()?;
        seconds_at(&utc)
    };
    convert().unwrap_or(-1)
}
