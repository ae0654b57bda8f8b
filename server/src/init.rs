//! `antiphon init`: writes an agent to start from.

use std::io::Write;
use std::path::PathBuf;

use crate::failure::Failure;

const FILES: [(&str, &str); 3] = [
    ("agent.toml", include_str!("../starter/agent.toml")),
    ("agent.test.toml", include_str!("../starter/agent.test.toml")),
    ("agent.schema.json", include_str!("../../docs/agent.schema.json")),
];

#[derive(clap::Args)]
pub struct Args {
    /// Where to write it. The folder is made if it is missing, and no file in it is replaced.
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

pub fn run(Args { folder }: &Args) -> Result<(), Failure> {
    let files = FILES.map(|(name, text)| (folder.join(name), text));
    if let Some((path, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Failure::Usage(format!("{} exists, so nothing was written; name another folder", path.display())));
    }
    std::fs::create_dir_all(folder).map_err(|cause| format!("cannot make {}: {cause}", folder.display()))?;
    for (path, text) in &files {
        let written = std::fs::File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
        written.map_err(|cause| format!("cannot write {}: {cause}", path.display()))?;
    }
    let _ = writeln!(
        std::io::stdout(),
        "Wrote an agent, its scripted calls and a schema for your editor in {}. From there:\n  \
         antiphon chat agent.toml     type to it\n  \
         antiphon test .              make its scripted calls\n  \
         antiphon serve agent.toml    take calls\n\
         The first of these downloads about 1.2 GB of models.",
        folder.display()
    );
    Ok(())
}
