//! The fuzz targets' seeds, among which are the inputs of past findings.

use std::path::Path;

use antiphon_parsers::TARGETS;

#[test]
fn every_target_survives_its_seeds_whole_and_cut_short() {
    let fuzz = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../fuzz");
    assert_eq!(fuzz.join("fuzz_targets").read_dir().unwrap().count(), TARGETS.len());
    for (name, target) in TARGETS {
        let seeds: Vec<_> =
            fuzz.join("seeds").join(name).read_dir().unwrap().map(|seed| seed.unwrap().path()).collect();
        assert!(!seeds.is_empty(), "{name} has no seeds");
        for seed in seeds {
            println!("{}", seed.display());
            let bytes = std::fs::read(seed).unwrap();
            (0..=8).for_each(|eighths| target(&bytes[..bytes.len() * eighths / 8]));
        }
    }
}
