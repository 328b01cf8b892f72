//! Reads and writes durations as Go does, in nanoseconds.

const SECOND: u64 = 1_000_000_000;

pub(super) fn parse(text: &str) -> Option<i64> {
    let mut rest = text.strip_prefix(['-', '+']).unwrap_or(text);
    if rest == "0" {
        return Some(0);
    }
    let numeric = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0_i128;
    loop {
        let (number, after) = rest.split_at(rest.find(|c| !numeric(c))?);
        let (unit, after) = after.split_at(after.find(numeric).unwrap_or(after.len()));
        let unit = match unit {
            "ns" => 1,
            "us" | "\u{b5}s" | "\u{3bc}s" => 1_000,
            "ms" => 1_000_000,
            "s" => SECOND,
            "m" => 60 * SECOND,
            "h" => 3600 * SECOND,
            _ => return None,
        };
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        if (whole.is_empty() && fraction.is_empty()) || fraction.contains('.') {
            return None;
        }
        let digits = |text: &str| format!("0{text}").parse::<u64>().ok();
        let fraction = &fraction[..fraction.len().min(18)];
        let step = unit as f64 / 10_f64.powi(fraction.len() as i32);
        let part = (digits(fraction)? as f64 * step) as i128;
        total = total.checked_add(i128::from(digits(whole)?) * i128::from(unit) + part)?;
        rest = after;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok();
        }
    }
}

pub(super) fn format(nanos: i64) -> String {
    let decimal = |count: u64, places: u32| {
        let (unit, width) = (10_u64.pow(places), places as usize);
        let text = format!("{}.{:0width$}", count / unit, count % unit);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let size = nanos.unsigned_abs();
    let (minutes, seconds) = (size / (60 * SECOND), decimal(size % (60 * SECOND), 9));
    let text = match size {
        1..1_000 => format!("{size}ns"),
        1_000..1_000_000 => decimal(size, 3) + "\u{b5}s",
        1_000_000..SECOND => decimal(size, 6) + "ms",
        _ if minutes == 0 => seconds + "s",
        _ if minutes < 60 => format!("{minutes}m{seconds}s"),
        _ => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
    };
    if nanos < 0 { format!("-{text}") } else { text }
}
