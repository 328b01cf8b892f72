use serde_json::{Value, json};

use super::manifest::Origin;
use super::{Position, Repeats, Slip, manifest, parse};

/// The refusal of a text, or else its remarks.
fn read(text: &str, repeats: Repeats) -> Result<Vec<String>, String> {
    let parsed = parse::documents(text, Position::whole("f".as_ref()), repeats);
    parsed.map(|it| it.slips.remarks().collect()).map_err(|error| error.to_string())
}

#[test]
fn what_nobody_means_is_refused_and_in_a_manifest_remarked() {
    for (line, slip) in [
        ("where: !has(a.b) && c", Slip::Tag),
        ("where: ! has(a.b)", Slip::Tag),
        ("where: !!has(a.b) == c", Slip::Tag),
        ("where: != 3", Slip::Tag),
        ("where: !ready", Slip::Tag),
        ("run: ! [grep, x]", Slip::Tag),
        ("run: [test, ! -f, x]", Slip::Tag),
        ("run: ! |\n  false", Slip::Tag),
        ("labels: {app:web}", Slip::KeyAlone),
        ("labels: {a: b, app:web, c: d}", Slip::KeyAlone),
        ("labels: {app=web}", Slip::KeyAlone),
        ("labels: {'app'}", Slip::KeyAlone),
        ("labels: {app:\u{a0}web}", Slip::KeyAlone),
        ("data: {é: one, two\n  }", Slip::KeyAlone),
    ] {
        let (text, said) = (format!("é: 1\n{line}\n"), format!("f:2: {slip}"));
        let manifest = read(&text, Repeats::LastWins);
        assert_eq!(read(&text, Repeats::Refuse), Err(said.clone()), "{line}");
        assert!(manifest.as_ref().map_or(line.contains("&&"), |it| *it == [said]), "{manifest:?}");
    }
    for line in ["where: && a", "where: &&a", "where: && 'a'", "text: &nbsp;"] {
        for repeats in [Repeats::Refuse, Repeats::LastWins] {
            assert_eq!(read(line, repeats), Err(format!("f:1: {}", Slip::Ampersand)), "{line}");
        }
    }
    assert!(read("a:\u{a0}b\nc: d", Repeats::Refuse).unwrap_err().contains("no-break space"));
    assert!(read("namespace: *", Repeats::Refuse).unwrap_err().contains("needs quotes"));
}

#[test]
fn what_may_be_meant_is_remarked_but_not_in_a_manifest() {
    for (line, slip) in [
        ("logs: issue #12 is closed", Slip::Comment),
        ("color: #fff\nnext: 1", Slip::Comment),
        ("logs: &ref was nil", Slip::UnusedAnchor),
        ("data: {on: a}", Slip::RetypedKey),
        ("data: {1.10: a}", Slip::RetypedKey),
        ("data: {a: 1, <<: {a: 2}}", Slip::Overridden),
    ] {
        assert_eq!(read(line, Repeats::Refuse), Ok(vec![format!("f:1: {slip}")]), "{line}");
        assert_eq!(read(line, Repeats::LastWins), Ok(vec![]), "{line}");
    }
}

#[test]
fn sound_yaml_gets_neither() {
    for text in [
        "a: '!x && y'\nb: x && !y\nc: |\n  !x #y\n",
        "a: &x.y 1\nb: *x.y\nc: &unused {d: 1}\ne: &also 'text'",
        "a: [!!str 1, !!binary aGk=, !!timestamp 2001-12-14, !!map {}, !<tag:yaml.org,2002:str> 1]",
        "a: {b: , c:, system:masters: null, \"d\":1, 'e' : }\nf:\n'g':\n\nh: [x:y]",
        "a: b # comment\nc: 3 #three\nd: x#y\n#e: f\ng: #h\n  i: j\nk:\n#l\n",
        "a: {<<: {b: 1}, b: 2, 80: http}",
    ] {
        assert_eq!(read(text, Repeats::Refuse), Ok(vec![]), "{text}");
    }
}

#[test]
fn words_keep_their_spelling_also_when_written_again() {
    let typed = json!(["0755", "1.10", "no", "1e3", "~", "null", "+1", "1_0", "True", "7", "x"]);
    let text = "[0755, 1.10, no, 1e3, ~, null, +1, 1_0, True, 7, x]";
    let first = super::parse(text, "f".as_ref(), Repeats::Refuse).unwrap().remove(0);
    let again = super::parse(&super::write(&first), "f".as_ref(), Repeats::Refuse).unwrap();
    for node in [&first, &again[0]] {
        assert_eq!(node.as_typed().to_json(), typed);
        assert_eq!(node.to_json(), json!([493, 1.1, false, 1000, null, null, 1, 10, true, 7, "x"]));
    }
}

fn objects(text: &str, origin: Origin) -> Vec<Value> {
    let mut document = super::parse(text, "f".as_ref(), Repeats::LastWins).unwrap().remove(0);
    manifest::drop_server_metadata(&mut document, origin);
    manifest::objects(document).iter().map(super::Node::to_json).collect()
}

#[test]
fn a_custom_resource_that_looks_like_a_list_is_one_object() {
    for text in [
        "{kind: AllowList, metadata: {name: a}, items: [{kind: User, name: b}]}",
        "{kind: AllowList, metadata: {name: a}, items: []}",
        "{kind: AllowList, items: [a]}",
        "{kind: Basket, items: [{kind: Apple}]}",
    ] {
        let found = objects(text, Origin::File);
        assert!(found.len() == 1 && found[0]["items"].is_array(), "{text}");
    }
}

#[test]
fn the_servers_metadata_stays_where_it_is_meant() {
    for (metadata, origin, kept) in [
        ("uid: u, generation: 2", Origin::File, 0),
        ("creationTimestamp: null, generation: 2", Origin::File, 1),
        ("resourceVersion: '${{ a }}', generation: 2", Origin::File, 2),
        ("managedFields: [{manager: m}]", Origin::File, 1),
        ("uid: u, generation: 2", Origin::Inline, 2),
        ("uid: u, resourceVersion: '1', generation: 2", Origin::Inline, 0),
    ] {
        let found = objects(&format!("metadata: {{{metadata}}}"), origin);
        assert_eq!(found[0]["metadata"].as_object().unwrap().len(), kept, "{metadata}");
    }
}
