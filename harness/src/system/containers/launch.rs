//! Works out what a container runs, and as whom, from its image and its pod. It reads only the
//! image's files.

use std::fs;
use std::path::{Path, PathBuf};

use k8s_openapi::api::core::v1::{Container, PodSpec};
use rustix::process::Signal;

use super::binary::Binary;
use super::runtime::{Bind, Launch};
use crate::images::{Root, RunConfig};
use crate::system::kubelet::variables::{Variables, expand_exactly};

const DEFAULT_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

/// The capabilities that containerd gives root, less those that a user namespace makes useless.
const CAPABILITIES: [&str; 8] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "SYS_CHROOT"];

pub(super) struct Sources<'a> {
    pub pod: &'a PodSpec,
    pub container: &'a Container,
    pub root: &'a Path,
    pub config: &'a RunConfig,
    pub has_image: bool,
    pub binary: Option<&'a Binary>,
    pub host_name: &'a str,
    /// The variables that the pod sets. Only these are expanded in its command.
    pub variables: Variables,
    pub binds: Vec<Bind>,
}

/// The error says why a kubelet would refuse to create the container.
pub(super) fn launch(sources: Sources) -> Result<Launch, String> {
    let Sources { pod, container, config, host_name, mut binds, .. } = sources;
    let root = Root(sources.root);
    let (uid, gid, home) = user(pod, container, sources.has_image.then_some(config), root)?;
    let mut variables: Variables =
        [("PATH", DEFAULT_PATH), ("HOSTNAME", host_name), ("HOME", &home)]
            .into_iter()
            .chain(config.env.iter().filter_map(|entry| entry.split_once('=')))
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .collect();
    variables.extend(sources.variables.clone());
    let directory = [container.working_dir.as_deref().unwrap_or_default(), &config.working_dir];
    let resolve =
        |path: &Path| root.resolve(path).map_err(|error| format!("{}: {error}", path.display()));
    let directory =
        resolve(directory.into_iter().find(|it| !it.is_empty()).unwrap_or("/").as_ref())?;

    let given = |words: &Option<Vec<String>>| {
        let words = words.as_ref().filter(|words| !words.is_empty())?;
        Some(words.iter().map(|it| expand_exactly(it, &sources.variables)).collect::<Vec<_>>())
    };
    let mut words = match (given(&container.command), given(&container.args)) {
        (Some(command), args) => [command, args.unwrap_or_default()].concat(),
        // Without its image, all that is known of the entrypoint is that the binary replaces it.
        (None, args)
            if sources.binary.is_some()
                && config.entrypoint.is_empty()
                && config.cmd.is_empty() =>
        {
            [vec![String::new()], args.unwrap_or_default()].concat()
        }
        (None, args) => [config.entrypoint.clone(), args.unwrap_or(config.cmd.clone())].concat(),
    };
    let program = words.first().ok_or("neither the container nor its image names a command")?;
    if let Some(binary) = sources.binary {
        let (files, start) =
            binary.install(own_file(program, &variables["PATH"], &directory, root));
        binds.extend(files.into_iter().map(|(source, place)| Bind {
            source,
            place: place.into(),
            is_read_only: true,
        }));
        words.splice(..1, start);
    }
    for bind in &mut binds {
        bind.place = resolve(&bind.place)?;
    }

    let security = container.security_context.clone().unwrap_or_default();
    let changed = security.capabilities.unwrap_or_default();
    let lists = |names: &Option<Vec<String>>, name: &str| {
        names.iter().flatten().any(|it| it == "ALL" || it.trim_start_matches("CAP_") == name)
    };
    let capabilities = (CAPABILITIES.into_iter())
        .filter(|name| uid == 0 && (lists(&changed.add, name) || !lists(&changed.drop, name)));
    Ok(Launch {
        root: sources.root.to_owned(),
        is_read_only: security.read_only_root_filesystem == Some(true),
        words,
        variables,
        directory: directory.to_string_lossy().into_owned(),
        user: (uid, gid),
        capabilities: capabilities.map(|name| format!("CAP_{name}")).collect(),
        binds,
        stop_signal: config.stop_signal.as_deref().and_then(signal),
    })
}

/// Finds the file of the image that `program` names. A link does not count, since other programs
/// may share what it leads to.
fn own_file(program: &str, path: &str, directory: &Path, root: Root) -> Option<String> {
    let candidates: Vec<PathBuf> = match program.contains('/') {
        true => vec![directory.join(program)],
        false => path.split(':').map(|entry| directory.join(entry).join(program)).collect(),
    };
    let found = candidates.into_iter().find(|it| root.outside(it).is_ok_and(|it| it.is_file()))?;
    let place = root.resolve(found.parent()?).ok()?.join(found.file_name()?);
    (root.resolve(&found).ok()? == place).then(|| place.to_string_lossy().into_owned())
}

/// Returns the user, the group and the home directory.
fn user(
    pod: &PodSpec,
    container: &Container,
    image: Option<&RunConfig>,
    root: Root,
) -> Result<(u32, u32, String), String> {
    let (own, shared) = (
        container.security_context.clone().unwrap_or_default(),
        pod.security_context.clone().unwrap_or_default(),
    );
    let asked = own.run_as_user.or(shared.run_as_user).map(|uid| uid.to_string());
    let is_non_root = own.run_as_non_root.or(shared.run_as_non_root) == Some(true);
    // A binary with no image gets the user of the image that kubebuilder makes.
    let default = image.map_or(if is_non_root { "65532:65532" } else { "" }, |it| &it.user);
    let (user, group) = match (&asked, default.split_once(':')) {
        (Some(uid), _) => (uid.as_str(), None),
        (None, Some((user, group))) => (user, Some(group)),
        (None, None) if default.is_empty() => ("0", None),
        (None, None) => (default, None),
    };
    if is_non_root {
        match user.parse::<u32>() {
            Ok(0) => return Err("it has `runAsNonRoot`, and would run as root".to_owned()),
            Ok(_) => {}
            Err(_) => {
                return Err(format!(
                    "it has `runAsNonRoot`, and its image's user `{user}` is not a number"
                ));
            }
        }
    }
    // A line of either file begins with a name, a password and a number.
    let entry = |file: &str, key: &str| {
        let text = root.outside(file).and_then(fs::read_to_string).unwrap_or_default();
        let column = if key.parse::<u32>().is_ok() { 2 } else { 0 };
        let line = text.lines().find(|line| line.split(':').nth(column) == Some(key))?;
        Some(line.split(':').map(str::to_owned).collect::<Vec<_>>())
    };
    let number = |key: &str, entry: &Option<Vec<String>>, what: &str| {
        let listed = || entry.as_ref()?.get(2)?.parse().ok();
        key.parse().ok().or_else(listed).ok_or_else(|| format!("its image has no {what} `{key}`"))
    };
    let account = entry("/etc/passwd", user);
    let column = |index: usize| account.as_ref().and_then(|account| account.get(index).cloned());
    let group = (own.run_as_group.or(shared.run_as_group).map(|gid| gid.to_string()))
        .or(group.map(str::to_owned))
        .or(column(3))
        .unwrap_or_else(|| "0".to_owned());
    let (uid, gid) =
        (number(user, &account, "user")?, number(&group, &entry("/etc/group", &group), "group")?);
    Ok((uid, gid, column(5).unwrap_or_else(|| "/".to_owned())))
}

/// Reads an image's `STOPSIGNAL`.
fn signal(name: &str) -> Option<Signal> {
    match name.trim_start_matches("SIG") {
        "HUP" => Some(Signal::HUP),
        "INT" => Some(Signal::INT),
        "QUIT" => Some(Signal::QUIT),
        "KILL" => Some(Signal::KILL),
        "USR1" => Some(Signal::USR1),
        "USR2" => Some(Signal::USR2),
        "WINCH" => Some(Signal::WINCH),
        number => Signal::from_named_raw(number.parse().ok()?),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn launched(mut container: Value, user: &str) -> Result<Launch, String> {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("etc")).unwrap();
        fs::write(root.path().join("etc/passwd"), "app:x:7:8::/home/app:/bin/sh\n").unwrap();
        fs::write(root.path().join("etc/group"), "staff:x:50:\n").unwrap();
        container["name"] = "c".into();
        let config = RunConfig {
            entrypoint: vec!["entry".into()],
            cmd: vec!["default".into()],
            env: vec!["OWN=image".into()],
            user: user.into(),
            ..Default::default()
        };
        launch(Sources {
            pod: &PodSpec::default(),
            container: &from_value(container).unwrap(),
            root: root.path(),
            config: &config,
            has_image: true,
            binary: None,
            host_name: "h",
            variables: [("SET".to_owned(), "pod".to_owned())].into(),
            binds: Vec::new(),
        })
    }

    #[test]
    fn a_command_drops_the_images_arguments_and_only_the_pods_variables_are_expanded() {
        for (container, expected) in [
            (json!({}), "entry default"),
            (json!({"args": ["$(SET)", "$(OWN)"]}), "entry pod $(OWN)"),
            (json!({"command": ["other"]}), "other"),
            (json!({"command": ["other"], "args": ["$$(SET)"]}), "other $(SET)"),
        ] {
            assert_eq!(launched(container, "").unwrap().words.join(" "), expected);
        }
    }

    #[test]
    fn the_user_comes_from_the_pod_or_else_the_image() {
        let with = |security: Value, user| {
            launched(json!({"securityContext": security}), user)
                .map(|it| (it.user, it.variables["HOME"].clone()))
        };
        assert_eq!(with(json!({}), "app"), Ok(((7, 8), "/home/app".into())));
        assert_eq!(with(json!({}), "9:staff"), Ok(((9, 50), "/".into())));
        assert_eq!(
            with(json!({"runAsUser": 7, "runAsGroup": 1}), "9:9"),
            Ok(((7, 1), "/home/app".into()))
        );
        assert!(with(json!({}), "nobody").unwrap_err().contains("no user `nobody`"));
        assert!(with(json!({"runAsNonRoot": true}), "").unwrap_err().contains("as root"));
        assert!(with(json!({"runAsNonRoot": true}), "app").unwrap_err().contains("not a number"));
    }
}
