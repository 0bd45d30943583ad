//! Durations as Go writes them, such as `1h30m0s`.

pub(crate) use crate::cel::go::parse_duration as parse;

pub(crate) const SECOND: i64 = 1_000_000_000;

pub(crate) fn format(nanos: i64) -> String {
    let sign = if nanos < 0 { "-" } else { "" };
    let size = nanos.unsigned_abs();
    let decimal = |amount: u64, places: u32| {
        let unit = 10u64.pow(places);
        let text = format!("{}.{:0width$}", amount / unit, amount % unit, width = places as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let minute = 60 * SECOND.unsigned_abs();
    let (minutes, seconds) = (size / minute, decimal(size % minute, 9));
    match size {
        0 => "0s".to_owned(),
        1..1_000 => format!("{sign}{size}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", decimal(size, 3)),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", decimal(size, 6)),
        _ if minutes == 0 => format!("{sign}{seconds}s"),
        _ if minutes < 60 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
    }
}
