use super::{Plan, Selection};
use crate::support::noise;

#[test]
fn a_case_with_lines_lost_moved_or_garbled_loads_or_names_its_file() {
    let lines: Vec<_> = include_str!("../commands/init/example.case.yaml").lines().collect();
    let (dir, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(4));
    let file = dir.path().join("c.case.yaml");
    let mut outcomes = [0; 2];
    for garble in noise::templates(1500) {
        let mut lines: Vec<_> = lines.iter().map(|&line| line.to_owned()).collect();
        let (a, b) = (random.usize(..lines.len()), random.usize(..lines.len()));
        match random.u8(..3) {
            0 => drop(lines.remove(a)),
            1 => lines.swap(a, b),
            _ => lines[a] = format!("{}: {garble}", lines[a].split(':').next().unwrap()),
        }
        std::fs::write(&file, lines.join("\n")).unwrap();
        let error = Plan::load(&Selection::of(file.to_str().unwrap())).err();
        assert!(error.iter().all(|it| it.at.is_some()), "{error:?}\n{lines:#?}");
        outcomes[usize::from(error.is_none())] += 1;
    }
    assert!(outcomes.iter().all(|count| *count > 100), "{outcomes:?}");
}
