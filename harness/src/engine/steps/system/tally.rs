//! Works out how much each series of one process has grown in a case, over replicas and restarts.

use std::collections::{HashMap, HashSet};

use crate::support::prometheus;
use crate::support::prometheus::{Key, Kind};
use crate::system::Scrape;

/// Prometheus' client libraries serve this, and it tells one start of a program from the next.
const START_TIME: &str = "process_start_time_seconds";

type Values = HashMap<Key, f64>;

#[derive(Default)]
pub(super) struct Tally {
    /// The replicas that run now, by their [`Scrape::instance`].
    running: HashMap<String, Instance>,
    ended: Vec<Instance>,
    kinds: prometheus::Kinds,
}

/// One replica, from its start to its end.
#[derive(Default)]
struct Instance {
    /// Its values when the case began. There are none if the instance started later.
    first: Values,
    last: Values,
    /// The values that counters had reached when they were reset.
    carried: Values,
    reset: HashSet<Key>,
    /// Whether it stopped unannounced, so that any counter may have grown after its last reading.
    stopped_unread: bool,
}

/// The sums of the selected series over every replica.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Reading {
    pub value: f64,
    pub increase: f64,
    /// Whether counts may have been lost, which makes `increase` a lower bound.
    pub is_partial: bool,
}

impl Tally {
    pub fn new(scrapes: Vec<Scrape>) -> Self {
        let mut tally = Self::default();
        tally.update(scrapes);
        tally.running.values_mut().for_each(|instance| instance.first = instance.last.clone());
        tally
    }

    /// Takes in what every replica that runs now serves.
    pub fn update(&mut self, scrapes: Vec<Scrape>) {
        let mut before = std::mem::take(&mut self.running);
        for Scrape { instance: id, text } in scrapes {
            self.kinds.learn(&text);
            let mut values = Values::new();
            prometheus::samples(&text)
                .for_each(|(key, value)| *values.entry(key).or_default() += value);
            let mut instance = before.remove(&id).unwrap_or_default();
            instance.update(values, &self.kinds);
            self.running.insert(id, instance);
        }
        self.ended.extend(before.into_values().map(|it| Instance { stopped_unread: true, ..it }));
    }

    /// Notes that every replica is stopped, straight after its last reading.
    pub fn stop(&mut self) {
        self.ended.extend(self.running.drain().map(|(_, instance)| instance));
    }

    /// Sums the series that are `meant`. Returns `None` if no replica has served such a series.
    pub fn read(&self, meant: impl Fn(&Key) -> bool) -> Option<Reading> {
        let mut sum = None;
        let running = self.running.values().map(|instance| (instance, true));
        for (instance, runs) in running.chain(self.ended.iter().map(|instance| (instance, false))) {
            let Instance { first, last, carried, reset, .. } = instance;
            let keys = first.keys().chain(last.keys()).chain(carried.keys());
            for key in keys.filter(|key| meant(key)).collect::<HashSet<_>>() {
                let of = |values: &Values| values.get(key).copied().unwrap_or(0.0);
                // What an instance has counted stays counted, but its gauges go with it.
                let reached = runs || self.kinds.of(&key.name) != Kind::Gauge;
                let sum: &mut Reading = sum.get_or_insert_default();
                sum.value += if runs { of(last) } else { 0.0 };
                sum.increase += if reached { of(last) } else { 0.0 } - of(first) + of(carried);
                sum.is_partial |= reset.contains(key);
            }
        }
        sum
    }

    /// Whether a series of this name may have grown in a replica after its last reading.
    pub fn may_have_missed(&self, name: &str) -> bool {
        self.kinds.of(name) != Kind::Gauge
            && self.running.values().chain(&self.ended).any(|instance| instance.stopped_unread)
    }
}

impl Instance {
    fn update(&mut self, values: Values, kinds: &prometheus::Kinds) {
        let counters = self.last.iter().filter(|(key, _)| kinds.of(&key.name) == Kind::Counter);
        let fell = |(key, last): &(&Key, &f64)| values.get(*key).copied().unwrap_or(0.0) < **last;
        // A wrapper can start its program again. A change of the clock also moves the start time.
        let start = Key { name: START_TIME.to_owned(), labels: Default::default() };
        let restarted =
            self.last.get(&start) != values.get(&start) && counters.clone().any(|it| fell(&it));
        for (key, last) in counters.filter(|it| restarted || fell(it)) {
            *self.carried.entry(key.clone()).or_default() += last;
            self.reset.insert(key.clone());
        }
        self.stopped_unread |= restarted;
        self.last = values;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads `name` after a `history`, in which scrapes are parted by `>`, replicas by `|` and
    /// lines by `;`. A lone `stop` is a restart.
    fn read(name: &str, history: &str) -> (f64, f64, bool) {
        let scrapes = |replicas: &str| {
            let replicas = replicas.split('|').filter_map(|it| it.trim().split_once(": "));
            let scrape = |(instance, text): (&str, &str)| Scrape {
                instance: instance.to_owned(),
                text: format!(
                    "# TYPE depth gauge\n# TYPE hits counter\n{}",
                    text.replace("; ", "\n")
                ),
            };
            replicas.map(scrape).collect()
        };
        let mut history = history.split(" > ");
        let mut tally = Tally::new(scrapes(history.next().unwrap()));
        history.for_each(|it| if it == "stop" { tally.stop() } else { tally.update(scrapes(it)) });
        let Reading { value, increase, is_partial } = tally.read(|key| key.name == name).unwrap();
        (value, increase, is_partial || tally.may_have_missed(name))
    }

    #[test]
    fn increases_are_summed_over_replicas_restarts_and_resets() {
        let started = "a: hits 5; n_total 9; process_start_time_seconds 1 \
            > a: hits 7; n_total 0; process_start_time_seconds 2";
        for (name, history, expected) in [
            ("hits", "a: hits 1 | b: hits 0 > a: hits 3 | b: hits 0", (3.0, 2.0, false)),
            ("hits", "a: hits 1 > a: hits 1 | b: hits 4", (5.0, 4.0, false)),
            (
                "hits",
                "a: hits 1 | b: hits 2 > a: hits 2 | b: hits 4 > stop > c: hits 1 | d: hits 0",
                (1.0, 4.0, false),
            ),
            ("hits", "a: hits 1 | b: hits 2 > a: hits 3", (3.0, 2.0, true)),
            ("hits", "a: hits 5 > a: hits 6 > a: hits 2", (2.0, 3.0, true)),
            ("n_total", "a: n_total 5 > a: n_total 0 > a: n_total 5", (5.0, 5.0, true)),
            ("hits", r#"a: hits{k="x"} 5 > a: hits{k="y"} 5"#, (5.0, 5.0, true)),
            ("hits", started, (7.0, 7.0, true)),
            ("other", &started.replace("hits", "other"), (7.0, 2.0, true)),
            ("hits", "a: hits 5; n_total 9 > a: hits 5; n_total 0", (5.0, 0.0, false)),
            ("depth", "a: depth 3 > a: depth NaN > a: depth 1", (1.0, -2.0, false)),
            ("depth", "a: depth 3 > a: depth 3 > stop > b: depth 3", (3.0, 0.0, false)),
            ("depth", "a: depth 3 > b: depth 3", (3.0, 0.0, false)),
            ("untyped", "a: untyped 3 > a: untyped 1", (1.0, -2.0, false)),
        ] {
            assert_eq!(read(name, history), expected, "{history}");
        }
    }
}
