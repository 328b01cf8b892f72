//! Finds the new lines in a container's log, and notices when some were missed.

use k8s_openapi::jiff::Timestamp;

/// How far each read reaches back. Standard output and standard error get their timestamps
/// separately, so a later line can carry an earlier time.
const SLACK_SECONDS: i64 = 2;

/// A place in one container's log. Each read starts a little before it: if the lines already seen
/// are not there any more, kubelet has rotated the file and others may have gone with them.
#[derive(Debug, Default)]
pub(super) struct Tail {
    since: Option<Timestamp>,
    overlap: Vec<String>,
}

/// What one read added.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Advance {
    pub lines: Vec<String>,
    /// Whether lines before these may be missing.
    pub gap: bool,
}

impl Tail {
    /// The `sinceTime` of the next read, a whole second as the API takes it.
    pub fn since(&self) -> Option<Timestamp> {
        self.since
    }

    /// Takes the text of a read, in which each line starts with a timestamp. An unfinished last
    /// line is left for the next read, unless the container has `ended`.
    pub fn advance(&mut self, text: &str, ended: bool) -> Advance {
        let whole = match text.rsplit_once('\n').unwrap_or(("", text)) {
            (whole, rest) if !ended && split(rest).is_some() => whole,
            _ => text,
        };
        let all: Vec<String> = whole.lines().map(String::from).collect();
        let fresh = all.strip_prefix(self.overlap.as_slice());
        let gap = fresh.is_none();
        let fresh = fresh.unwrap_or(&all);
        // kubelet reports trouble with the file as text with no stamp, and still answers 200.
        let gap = gap || fresh.iter().any(|line| split(line).is_none());
        let lines = fresh.iter().filter_map(|line| Some(split(line)?.1.to_owned())).collect();

        let time = |line: &String| split(line).map(|(time, _)| time);
        if let Some(latest) = all.iter().filter_map(time).max() {
            let start = Timestamp::from_second(latest.as_second() - SLACK_SECONDS).ok();
            self.since = self.since.max(start);
        }
        let since = self.since;
        self.overlap =
            all.into_iter().filter(|line| time(line).is_some() && time(line) >= since).collect();
        Advance { lines, gap }
    }
}

fn split(line: &str) -> Option<(Timestamp, &str)> {
    let (stamp, text) = line.split_once(' ')?;
    Some((stamp.parse().ok()?, text))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stamp(millis: i64) -> Timestamp {
        Timestamp::from_millisecond(1_700_000_000_000 + millis).unwrap()
    }

    /// What kubelet answers: each line that is not before `sinceTime`.
    fn served(log: &[(i64, String)], tail: &Tail) -> String {
        let shown = log.iter().filter(|(at, _)| Some(stamp(*at)) >= tail.since());
        shown.map(|(at, text)| format!("{} {text}\n", stamp(*at))).collect()
    }

    #[test]
    fn every_line_arrives_once_however_reads_and_writes_interleave() {
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut tail, mut log, mut read, mut now) = (Tail::default(), vec![], vec![], 0);
            for _ in 0..20 {
                for _ in 0..random.usize(..4) {
                    now += random.choice([0, 1, 900, 5000]).unwrap();
                    let text = random.choice(["same", "same", "", "two words"]).unwrap();
                    log.push((now - random.choice([0, 0, 300]).unwrap(), text.to_owned()));
                }
                let advance = tail.advance(&served(&log, &tail), false);
                assert!(!advance.gap, "seed {seed}");
                read.extend(advance.lines);
            }
            assert!(read.iter().eq(log.iter().map(|(_, text)| text)), "seed {seed}");
        }
    }

    #[test]
    fn a_rotated_file_is_a_gap_once() {
        let mut tail = Tail::default();
        tail.advance(&served(&[(0, "old".into())], &tail), false);
        let rotated = [(10, "new".into())];
        let advance = tail.advance(&served(&rotated, &tail), false);
        assert_eq!(advance, Advance { lines: vec!["new".into()], gap: true });
        assert!(!tail.advance(&served(&rotated, &tail), false).gap);
    }

    #[test]
    fn kubelets_own_complaint_is_a_gap_not_a_line() {
        let advance = Tail::default().advance("unable to retrieve container logs", false);
        assert_eq!(advance, Advance { lines: vec![], gap: true });
    }

    #[test]
    fn half_a_line_waits_for_its_end_or_the_containers() {
        let (mut tail, text) = (Tail::default(), format!("{} half", stamp(0)));
        assert!(tail.advance(&text, false).lines.is_empty());
        assert_eq!(tail.advance(&text, true).lines, ["half"]);
    }
}
