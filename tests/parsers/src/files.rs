//! Files that users write or record.

use antiphon_agent::AgentFile;
use antiphon_agent::scripted::Calls;
use tempfile::TempDir;

const BETWEEN_FILES: &[u8] = b"\n----\n";
/// How a path that leaves the folder is written. The loader would read whatever it names.
const WAYS_OUT: [&[u8]; 4] = [b"\"/", b"'/", b"-/", b".."];

fn find(data: &[u8], wanted: &[u8]) -> Option<usize> {
    data.windows(wanted.len()).position(|window| window == wanted)
}

/// A WAV file; or an agent file, one that it may include and a script of calls, with a line of `----` between them.
pub fn files(mut data: &[u8]) {
    if data.starts_with(b"RIFF") {
        return drop(crate::riff::decode(data));
    }
    if WAYS_OUT.iter().any(|way| find(data, way).is_some()) {
        return;
    }
    let folder = TempDir::new().unwrap();
    let [agent, _, script] = ["agent.toml", "more.toml", "calls.test.toml"].map(|name| {
        let (file, rest) = data.split_at(find(data, BETWEEN_FILES).unwrap_or(data.len()));
        data = rest.strip_prefix(BETWEEN_FILES).unwrap_or(rest);
        let path = folder.path().join(name);
        std::fs::write(&path, file).unwrap();
        (path, file.is_empty())
    });
    let environment = |name: &str| name.starts_with("SET").then(|| "set".to_owned());
    let error = match script {
        (_, true) => AgentFile::load_with(&agent.0, &environment).map(|file| ask_the_hours(&file)).err(),
        (script, false) => Calls::load_for(Some(&agent.0), &script, &environment).err(),
    };
    assert!(error.is_none_or(|error| !error.to_string().is_empty()));
}

/// On a leap day, as the year turns, and in the hour that Chicago's clocks skip and the one that they repeat.
fn ask_the_hours(file: &AgentFile) {
    let Some(hours) = &file.script.hours else { return };
    for now in ["2028-02-29T15:00Z", "2028-12-31T23:59Z", "2028-03-12T08:00Z", "2028-11-05T06:30Z"] {
        let standing = hours.at(now.parse().unwrap());
        assert!(standing.opens.is_none() || standing.closes.is_none());
    }
}
