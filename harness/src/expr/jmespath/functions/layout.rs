//! Reads a time by a Go layout, which shows how 2 January 2006 at 15:04:05 would be written.

use chrono::{DateTime, FixedOffset, NaiveDate};

use super::super::{Outcome, hard, soft};

const MONTHS: &str =
    "January February March April May June July August September October November December";
const DAYS: &str = "Monday Tuesday Wednesday Thursday Friday Saturday Sunday";
/// A part comes before any that is a prefix of it.
const PARTS: [&str; 27] = [
    "January", "Jan", "Monday", "Mon", "MST", "2006", "01", "02", "03", "04", "05", "06", "15",
    "1", "2", "_2", "3", "4", "5", "PM", "pm", "Z07:00", "Z0700", "Z07", "-07:00", "-0700", "-07",
];
/// Days of the year, and offsets with seconds.
const UNSUPPORTED: [&str; 4] = ["002", "__2", "070000", "07:00:00"];

#[derive(Default)]
struct Reader<'a> {
    rest: &'a str,
    year: u32,
    month: u32,
    day: u32,
    hour: u32,
    minute: u32,
    second: u32,
    nanos: u32,
    afternoon: Option<bool>,
    offset: i32,
}

pub(super) fn parse(layout: &str, text: &str) -> Outcome<DateTime<FixedOffset>> {
    if let Some(part) = UNSUPPORTED.iter().find(|part| layout.contains(**part)) {
        return Err(hard(format!("{part:?} in a layout is not supported")));
    }
    let time = Reader { rest: text, month: 1, day: 1, ..Reader::default() }.read(layout);
    // Go reads more names of zones, such as `GMT+3`, so that error must not become null.
    let fault = if layout.contains("MST") { hard } else { soft };
    time.ok_or_else(|| fault(format!("{text:?} is not a time like {layout:?}")))
}

/// The length of a fraction of a second at the start of a layout, such as `.000`.
fn fraction_part(layout: &str) -> Option<usize> {
    let digits = layout.strip_prefix(['.', ','])?;
    let digits = &digits[..digits.bytes().take_while(u8::is_ascii_digit).count()];
    let only = |digit| !digits.is_empty() && digits.bytes().all(|byte| byte == digit);
    (only(b'0') || only(b'9')).then_some(1 + digits.len())
}

fn named_part(layout: &str) -> Option<&'static str> {
    let part = PARTS.into_iter().find(|part| layout.starts_with(part))?;
    let in_word = layout[part.len()..].starts_with(|c: char| c.is_ascii_lowercase());
    (!(layout.starts_with("_2006") || matches!(part, "Jan" | "Mon") && in_word)).then_some(part)
}

impl Reader<'_> {
    fn read(mut self, mut layout: &str) -> Option<DateTime<FixedOffset>> {
        while let Some(c) = layout.chars().next() {
            if let Some(length) = fraction_part(layout) {
                let read = self.fraction();
                (layout[1..].starts_with('9') || read == length).then_some(())?;
                layout = &layout[length..];
            } else if let Some(part) = named_part(layout) {
                layout = &layout[part.len()..];
                self.part(part)?;
                // Go accepts a fraction after the seconds even if the layout has none.
                if matches!(part, "05" | "5") && fraction_part(layout).is_none() {
                    self.fraction();
                }
            } else if c == ' ' {
                (self.rest.is_empty() || self.eat(" ")).then_some(())?;
                self.rest = self.rest.trim_start_matches(' ');
                layout = layout.trim_start_matches(' ');
            } else {
                self.rest = self.rest.strip_prefix(c)?;
                layout = &layout[c.len_utf8()..];
            }
        }
        let hour = match (self.afternoon, self.hour) {
            (Some(true), hour @ ..12) => hour + 12,
            (Some(false), 12) => 0,
            (_, hour) => hour,
        };
        let date = NaiveDate::from_ymd_opt(self.year as i32, self.month, self.day)?;
        let time = date.and_hms_nano_opt(hour, self.minute, self.second, self.nanos)?;
        let zoned = time.and_local_timezone(FixedOffset::east_opt(self.offset)?).single();
        zoned.filter(|_| self.rest.is_empty())
    }

    fn part(&mut self, part: &str) -> Option<()> {
        let least = if part.starts_with('0') { 2 } else { 1 };
        match part {
            "January" | "Jan" => self.month = self.name(MONTHS, part.len() == 3)?,
            "Monday" | "Mon" => drop(self.name(DAYS, part.len() == 3)?),
            "2006" => self.year = self.number(4, 4)?,
            "06" => self.year = self.number(2, 2).map(|y| y + if y < 69 { 2000 } else { 1900 })?,
            "01" | "1" => self.month = self.number(least, 2)?,
            "02" | "2" => self.day = self.number(least, 2)?,
            "_2" => {
                self.eat(" ");
                self.day = self.number(1, 2)?;
            }
            "15" => self.hour = self.number(1, 2)?,
            "03" | "3" => self.hour = self.number(least, 2).filter(|hour| *hour <= 12)?,
            "04" | "4" => self.minute = self.number(least, 2)?,
            "05" | "5" => self.second = self.number(least, 2)?,
            "PM" | "pm" => {
                let morning = self.eat(if part == "PM" { "AM" } else { "am" });
                self.afternoon = Some((morning || self.eat(part)).then_some(!morning)?);
            }
            // Go gives no offset to the name of a zone other than the machine's own.
            "MST" => {
                let length = self.rest.bytes().take_while(u8::is_ascii_uppercase).count();
                let (name, rest) = self.rest.split_at(length);
                (length == 3 || matches!(length, 4 | 5) && name.ends_with('T')).then_some(())?;
                self.rest = rest;
            }
            _ if part.starts_with('Z') && self.eat("Z") => self.offset = 0,
            _ => {
                let sign = if self.eat("-") { -60 } else { self.eat("+").then_some(60)? };
                let hours = self.number(2, 2)?;
                (!part.contains(':') || self.eat(":")).then_some(())?;
                let minutes = if part.len() > 3 { self.number(2, 2)? } else { 0 };
                self.offset = (minutes <= 60).then_some(sign * (hours * 60 + minutes) as i32)?;
            }
        }
        Some(())
    }

    fn eat(&mut self, text: &str) -> bool {
        self.rest.strip_prefix(text).map(|rest| self.rest = rest).is_some()
    }

    fn number(&mut self, least: usize, most: usize) -> Option<u32> {
        let length = self.rest.bytes().take(most).take_while(u8::is_ascii_digit).count();
        let digits;
        (digits, self.rest) = self.rest.split_at(length);
        digits.parse().ok().filter(|_| length >= least)
    }

    /// The position of the name in the list, counted from one.
    fn name(&mut self, names: &str, short: bool) -> Option<u32> {
        (1..).zip(names.split(' ')).find_map(|(position, name)| {
            let name = if short { &name[..3] } else { name };
            let (start, rest) = self.rest.split_at_checked(name.len())?;
            start.eq_ignore_ascii_case(name).then(|| self.rest = rest).map(|()| position)
        })
    }

    /// Reads a fraction of a second if one is next, and gives its length.
    fn fraction(&mut self) -> usize {
        let after = self.rest.strip_prefix(['.', ',']).unwrap_or_default();
        let (digits, rest) = after.split_at(after.bytes().take_while(u8::is_ascii_digit).count());
        if digits.is_empty() {
            return 0;
        }
        self.nanos = format!("{digits:0<9.9}").parse().unwrap_or_default();
        self.rest = rest;
        1 + digits.len()
    }
}
