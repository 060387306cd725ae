//! `Date`: whole seconds since 1970, as an unsigned 32-bit number.

use super::clock::sys_time;
use super::text::{from_ascii, report};
use crate::natives::abi::{Native, Ref, natives};
use crate::platform::calendar::{self, Civil, Zone};
use crate::runtime::{self, Bytes, Result};

pub(super) const NATIVES: &[Native] = natives![
    date_now,
    date_new,
    date_from_time,
    date_get_time,
    date_from_string / 2,
    date_to_string,
    date_get_inf,
    date_get_utc_inf,
];

fn date_now() -> i32 {
    sys_time() as i64 as i32
}

fn date_new(year: i32, month: i32, day: i32, hour: i32, minute: i32, second: i32) -> i32 {
    calendar::local_seconds(Civil { year, month, day, hour, minute, second, weekday: 0 }) as i32
}

fn date_from_time(milliseconds: f64) -> i32 {
    let seconds = milliseconds / 1000.0;
    if seconds < i64::MAX as f64 { seconds as i64 as i32 } else { 0 }
}

fn date_get_time(date: i32) -> f64 {
    f64::from(date as u32) * 1000.0
}

/// The text's length picks its format.
///
/// # Safety
/// The text must end with a NUL.
unsafe fn date_from_string(text: Bytes, _len: i32) -> Result<i32> {
    // SAFETY: the caller's promise.
    let text = unsafe { text.to_text() };
    match text.len() {
        10 | 19 => {
            let [year, month, day, hour, minute, second] =
                scan(&text, [("", 4), ("-", 2), ("-", 2), ("", 2), (":", 2), (":", 2)]);
            Ok(date_new(year, month - 1, day, hour, minute, second))
        }
        8 => {
            let [hour, minute, second] = scan(&text, [("", 2), (":", 2), (":", 2)]);
            Ok((hour * 60 + minute) * 60 + second)
        }
        _ => Err(runtime::error("Invalid date format")),
    }
}

/// Reads numbers as `scanf` does, each after its separator and up to its width. From the first misfit on, all are 0.
fn scan<const N: usize>(text: &str, fields: [(&str, usize); N]) -> [i32; N] {
    let mut rest = Some(text);
    fields.map(|(separator, width)| {
        let number = rest.take().and_then(|text| {
            let text = text.strip_prefix(separator)?.trim_ascii_start();
            (1..=width).rev().find_map(|len| Some((text.get(..len)?.parse().ok()?, &text[len..])))
        });
        rest = number.map(|(_, rest)| rest);
        number.map_or(0, |(number, _)| number)
    })
}

fn civil(date: i32, zone: Zone) -> Result<Civil> {
    calendar::civil((date as u32).into(), zone).ok_or_else(|| runtime::error("Invalid date"))
}

fn date_to_string(date: i32, len: Option<Ref<i32>>) -> Result<Bytes> {
    let Civil { year, month, day, hour, minute, second, .. } = civil(date, Zone::Local)?;
    from_ascii(format!("{year}-{:02}-{day:02} {hour:02}:{minute:02}:{second:02}", month + 1).as_bytes(), len)
}

macro_rules! field_readers {
    ($fields:tt: $($name:ident in $zone:ident),*) => { $(field_readers!($name $zone $fields);)* };
    ($name:ident $zone:ident ($($field:ident),*)) => {
        #[expect(clippy::too_many_arguments, reason = "HashLink's signature")]
        fn $name(date: i32, $($field: Option<Ref<i32>>),*) -> Result<()> {
            let civil = civil(date, Zone::$zone)?;
            $(report($field, civil.$field);)*
            Ok(())
        }
    };
}
field_readers!((year, month, day, hour, minute, second, weekday): date_get_inf in Local, date_get_utc_inf in Utc);
