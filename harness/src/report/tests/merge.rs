//! Which sets of shards are merged, and what the merged report says.

use super::*;
use crate::cluster::Provider;
use crate::report::certificate::{Conformance, Image};
use crate::report::contents::Contents;
use crate::report::{ClusterReport, Shard, SuiteReport, SystemReport, digest};
use Verdict::*;

fn contents(file: &str, sum: &str) -> Contents {
    Contents { files: [(file.into(), sum.into())].into(), ..Contents::default() }
}

/// Makes the reports of three shards that each passed one of the rows `c`, `b` and `a`.
fn shards() -> Vec<Report> {
    let rows = ["c", "b", "a"];
    let shard = |(id, part)| Report {
        repeat: Some(1),
        cluster: Some(ClusterReport {
            provider: Provider::Local,
            server_version: "v1.34.3".into(),
            kept: None,
        }),
        suites: vec![SuiteReport {
            name: "s".into(),
            digest: String::new(),
            contents: Some(contents("c.case.yaml", "1")),
        }],
        shard: Some(Shard {
            part,
            of: rows.len(),
            rows: digest::of_lines(rows.into_iter()),
            selection: "all".into(),
            systems: Some(vec![SystemReport { name: "op".into(), contents: contents("bin", "1") }]),
        }),
        ..report(&[(id, Passed)])
    };
    rows.into_iter().zip(1..).map(shard).collect()
}

/// Makes the same shards as certificates that require all three rows.
fn certificates() -> Vec<Report> {
    shards().into_iter().map(|it| certified(it, &[profile(&["a", "b", "c"], &[])])).collect()
}

fn merge(shards: &[Report]) -> Result<Report, String> {
    let dir = tempfile::tempdir().unwrap();
    let write = |(index, shard)| {
        let path = dir.path().join(format!("{index}.json"));
        std::fs::write(&path, serde_json::to_vec(shard).unwrap()).unwrap();
        path
    };
    Report::merge(&Vec::from_iter(shards.iter().enumerate().map(write))).map_err(|it| it.message)
}

fn shard(report: &mut Report) -> &mut Shard {
    report.shard.as_mut().unwrap()
}

#[test]
fn shards_in_any_order_merge_into_the_report_of_the_whole_run() {
    let mut shards = shards();
    (shards[1].seconds, shards[1].started) = (9.0, "2000-01-01T00:00:00Z".into());
    shards[2].seconds = 4.0;
    shards.rotate_left(1);
    let whole = merge(&shards).unwrap();
    assert_eq!(Vec::from_iter(whole.cases.iter().map(|case| &case.id)), ["a", "b", "c"]);
    assert_eq!((whole.exit_code, whole.seconds, &*whole.started), (0, 9.0, "2000-01-01T00:00:00Z"));
    assert!(whole.shard.is_none() && whole.notes.is_empty());
}

#[test]
fn the_verdicts_and_problems_of_every_shard_decide_the_exit_code() {
    for index in 0..3 {
        let exit = |change: fn(&mut Report)| {
            let mut shards = shards();
            change(&mut shards[index]);
            merge(&shards).unwrap().exit_code
        };
        assert_eq!(exit(|it| it.cases[0].verdict = Failed), 1);
        assert_eq!(exit(|it| it.cases[0].verdict = Inconclusive), 3);
        assert_eq!(exit(|it| it.add_problem(Problem::new(ProblemKind::Cleanup, "stuck"))), 3);
        // Alone, this shard exits 3 because nothing in it passed.
        let skip = |it: &mut Report| {
            it.cases[0].verdict = Skipped;
            it.settle();
        };
        assert_eq!(exit(skip), 0);
    }
}

#[test]
fn a_missing_or_doubled_shard_is_refused() {
    assert_eq!(merge(&[]).unwrap_err(), "there is no report");
    for index in 0..3 {
        let (mut fewer, mut more) = (shards(), shards());
        more.push(fewer.remove(index));
        assert_eq!(merge(&fewer).unwrap_err(), format!("shard {}/3 is missing", index + 1));
        assert_eq!(merge(&more).unwrap_err(), format!("shard {}/3 is given twice", index + 1));
    }
}

#[test]
fn a_shard_of_another_run_is_refused_wherever_it_stands() {
    type Change = fn(&mut Report);
    let changes: [(Change, &str); 12] = [
        (|it| it.shard = None, "not the report of a shard"),
        (|it| it.without_system = true, "only one is of a control run"),
        (|it| shard(it).systems = None, "different release of Seaworthy"),
        (|it| it.suites[0].name = "other".into(), "different suite"),
        (|it| it.suites[0].contents = Some(contents("c.case.yaml", "2")), "see c.case.yaml of s"),
        (|it| shard(it).of = 4, "different number of shards"),
        (|it| shard(it).systems.as_mut().unwrap()[0].contents.files.clear(), "see bin of op"),
        (|it| shard(it).selection = "some".into(), "different selection"),
        (|it| *it = certified(it.clone(), &[]), "different selection"),
        (|it| it.repeat = Some(2), "different --repeat"),
        (|it| it.cluster.as_mut().unwrap().provider = Provider::Kind, "different provider"),
        (|it| it.cluster.as_mut().unwrap().server_version = "v1.30.3".into(), "server version"),
    ];
    for (change, refusal) in changes {
        for index in 0..3 {
            let mut shards = shards();
            change(&mut shards[index]);
            assert_has(&merge(&shards).expect_err(refusal), refusal);
        }
    }
}

#[test]
fn shards_that_lose_or_double_a_row_are_refused() {
    for rows in [&[][..], &[("a", Passed)], &[("b", Passed), ("a", Passed)]] {
        let mut shards = shards();
        shards[1].cases = report(rows).cases;
        assert_has(&merge(&shards).unwrap_err(), "do not cover each row once");
    }
}

#[test]
fn a_shard_that_lacks_a_repetition_is_refused() {
    let mut shards = shards();
    for shard in &mut shards {
        shard.repeat = Some(2);
        shard.cases.push(CaseReport { repetition: 2, ..shard.cases[0].clone() });
    }
    assert_eq!(merge(&shards).unwrap().cases.len(), 6);
    shards[1].cases.pop();
    assert_eq!(merge(&shards).unwrap_err(), "a repetition is missing or given twice, of b");
}

#[test]
fn a_file_that_one_shard_wrote_is_compared_in_none() {
    for writer in 0..3 {
        let mut shards = shards();
        for (index, shard) in shards.iter_mut().enumerate() {
            let contents = shard.suites[0].contents.as_mut().unwrap();
            contents.files.insert("out".into(), index.to_string());
            contents.leave_out((index == writer).then(|| "out".into()));
        }
        assert_eq!(merge(&shards).unwrap().suites[0].digest, contents("c.case.yaml", "1").digest());
    }
}

#[test]
fn shards_that_list_no_files_merge_with_a_note_if_their_digests_agree() {
    let mut shards = shards();
    for report in &mut shards {
        shard(report).systems = None;
        report.suites[0].contents = None;
    }
    assert_has(&merge(&shards).unwrap().notes.concat(), "by the older rule");
    shards[2].suites[0].digest = "other".into();
    assert_has(&merge(&shards).unwrap_err(), "different suite");
}

#[test]
fn incomplete_certificates_merge_into_a_conformant_one_with_all_their_limits() {
    let mut shards = certificates();
    assert!(shards.iter().all(|shard| shard.exit_code == 3));
    shards[1].certificate.as_mut().unwrap().limits = strings(&["both"]);
    shards[2].certificate.as_mut().unwrap().limits = strings(&["both", "last"]);
    let certificate = merge(&shards).unwrap().certificate.unwrap();
    assert_eq!(certificate.result, Conformance::Conformant);
    assert_eq!(certificate.limits, ["both", "last"]);
    assert_eq!(certificate.command.lines().count(), 3);
}

#[test]
fn certificates_of_different_builds_are_refused() {
    let merge_with = |images: [(&str, &str); 3]| {
        let mut shards = certificates();
        for (shard, (of, digest)) in shards.iter_mut().zip(images) {
            let image = Image { of: of.into(), name: "image".into(), digest: Some(digest.into()) };
            shard.certificate.as_mut().unwrap().images.push(image);
        }
        merge(&shards).map(|whole| whole.certificate.unwrap().images.len())
    };
    assert_eq!(merge_with([("x", "1"), ("y", "2"), ("x", "1")]), Ok(2));
    assert_has(&merge_with([("x", "1"), ("y", "2"), ("y", "3")]).unwrap_err(), "different build");
}
