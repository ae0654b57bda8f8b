//! The fuzz targets' seeds, among which are the inputs of past findings.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use antiphon_parsers::{TARGETS, converse};

const FUZZ: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../fuzz");

fn seeds(target: &str) -> Vec<(PathBuf, Vec<u8>)> {
    let paths = Path::new(FUZZ).join("seeds").join(target).read_dir().unwrap().map(|seed| seed.unwrap().path());
    let seeds: Vec<_> = paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect();
    assert!(!seeds.is_empty(), "{target} has no seeds");
    seeds
}

#[test]
fn every_target_survives_its_seeds_whole_and_cut_short() {
    // A panic in a client's task would not reach the test by itself.
    static PANICKED: AtomicBool = AtomicBool::new(false);
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        PANICKED.store(true, Ordering::Relaxed);
        report(panic);
    }));
    assert_eq!(Path::new(FUZZ).join("fuzz_targets").read_dir().unwrap().count(), TARGETS.len());
    for (name, target) in TARGETS {
        for (seed, bytes) in seeds(name) {
            println!("{}", seed.display());
            (0..=8).for_each(|eighths| target(&bytes[..bytes.len() * eighths / 8]));
            assert!(!PANICKED.load(Ordering::Relaxed));
        }
    }
}

#[test]
fn every_vendors_seed_gets_words_or_sound_through_to_the_call() {
    for (seed, bytes) in seeds("sockets") {
        assert!(converse(&bytes), "{}", seed.display());
    }
}
