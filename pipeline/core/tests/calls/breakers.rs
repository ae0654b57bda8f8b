//! Z-scores and breakers, in simulated time.

use antiphon_core::*;
use fastrand::Rng;

use crate::simulated::ms;

const LATE: StandbyWhen = StandbyWhen::Late;

/// A stage whose primary gets a request every second.
struct Watched {
    health: StageHealth,
    now: Moment,
}

impl Watched {
    fn new(standbys: &[StandbyWhen], pinned: bool) -> Self {
        let thresholds = Thresholds { interval: ms(10_000), failures: 3, always_probe: false };
        let lanes = [&[StandbyWhen::Failed], standbys].concat();
        let lanes = lanes.into_iter().map(|when| (Lane { when, embedded: false }, thresholds));
        Self { health: StageHealth::new(lanes, pinned), now: Moment::default() }
    }

    fn settled() -> Self {
        let mut stage = Self::new(&[LATE], false);
        stage.answers(&[90, 100, 110].repeat(10));
        stage
    }

    fn sees(&mut self, outcomes: &[Outcome]) -> &mut Self {
        self.now = self.now + ms(1_000);
        outcomes.iter().for_each(|&outcome| self.health.record(self.now, 0, outcome));
        self
    }

    fn answers(&mut self, times: &[u64]) -> &mut Self {
        times.iter().for_each(|&time| _ = self.sees(&[Outcome::FirstByte(ms(time)), Outcome::Whole]));
        self
    }

    /// Waits for the next probe, and gives how long that was.
    fn probed(&mut self, probe: Probe) -> u128 {
        let breaker = self.health.breaker(0).unwrap();
        let wait = breaker.next_probe() - self.now;
        self.now = self.now + wait;
        breaker.on_probe(self.now, probe);
        wait.as_millis()
    }

    fn trip(&mut self) -> Option<Trip> {
        self.health.breaker(0).unwrap().trip()
    }

    fn lineup(&self) -> Vec<usize> {
        self.health.standing().lineup
    }
}

fn passing_in(time: u64) -> Probe {
    Probe::Passed(Some(ms(time)))
}

#[test]
fn a_z_score_is_that_of_the_last_five_minutes() {
    let (rng, mut baseline, mut samples) = (&mut Rng::with_seed(6), Baseline::of(Stage::Ttft), Vec::new());
    let (mut now, mut scored) = (0, 0);
    for _ in 0..3_000 {
        now += if rng.u16(..400) == 0 { 400_000 } else { rng.u64(..9_000) };
        samples.retain(|&(at, _)| now - at <= 300_000);
        let (took, count) = (rng.u64(50..400), samples.len() as f64);
        let mean = samples.iter().map(|&(_, took)| took).sum::<f64>() / count;
        let variance = samples.iter().map(|&(_, took): &(u64, f64)| (took - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let z_score = baseline.z_score(Moment(ms(now)), ms(took));
        assert_eq!(z_score.is_some(), samples.len() >= 10);
        if let Some(z_score) = z_score {
            assert!((z_score - (took as f64 - mean) / variance.sqrt()).abs() < 1e-6);
            scored += 1;
        }
        baseline.add(Moment(ms(now)), ms(took));
        samples.push((now, took as f64));
    }
    assert!((2_000..2_990).contains(&scored), "{scored}");
}

#[test]
fn a_steady_stage_makes_no_outlier_of_a_few_milliseconds() {
    let mut baseline = Baseline::of(Stage::Stt);
    (0..50).for_each(|_| baseline.add(Moment::default(), ms(100)));
    assert_eq!([105, 140].map(|took| baseline.z_score(Moment::default(), ms(took))), [Some(0.5), Some(4.0)]);
}

#[test]
fn p5_only_failures_in_a_row_open_it() {
    let mut stage = Watched::settled();
    for _ in 0..50 {
        stage.sees(&[Outcome::Failed]).sees(&[Outcome::Failed]).answers(&[100]);
    }
    assert_eq!((stage.trip(), stage.lineup()), (None, vec![0, 1]));
    // A stream that begins well and then drops is no success.
    (0..3).for_each(|_| _ = stage.sees(&[Outcome::FirstByte(ms(100)), Outcome::Failed]));
    assert_eq!((stage.trip(), stage.lineup()), (Some(Trip::Failures), vec![1, 0]));
}

#[test]
fn it_opens_when_the_first_byte_stays_above_three_deviations() {
    let mut stage = Watched::settled();
    assert_eq!(stage.answers(&[400; 4]).trip(), None);
    assert_eq!((stage.answers(&[400]).trip(), stage.lineup()), (Some(Trip::Slow), vec![1, 0]));
}

#[test]
fn it_never_opens_on_outliers_that_come_alone_nor_on_too_few_samples() {
    assert_eq!(Watched::settled().answers(&[100, 100, 100, 100, 5_000].repeat(100)).trip(), None);
    assert_eq!(Watched::new(&[LATE], false).answers(&[100, 100, 100]).answers(&[900; 6]).trip(), None);
    let (rng, mut stage) = (&mut Rng::with_seed(6), Watched::settled());
    let long_tailed: Vec<_> = (0..20_000).map(|_| 80 + (-30.0 * (1.0 - rng.f64()).ln()) as u64).collect();
    assert!(long_tailed.iter().all(|&time| stage.answers(&[time]).trip().is_none()));
}

#[test]
fn losing_race_after_race_is_being_slow() {
    let outrun = [Outcome::Outrun(ms(240))];
    for (mut stage, needed) in [(Watched::settled(), 5), (Watched::new(&[LATE], false), 10)] {
        assert_eq!((1..50).find(|_| stage.sees(&outrun).trip().is_some()), Some(needed));
    }
    let mut stage = Watched::settled();
    assert!((0..100).all(|_| stage.answers(&[100; 4]).sees(&outrun).trip().is_none()));
}

#[test]
fn two_probes_in_a_row_that_are_quick_enough_close_it() {
    let mut stage = Watched::settled();
    stage.answers(&[400; 5]);
    for probe in [passing_in(400), passing_in(100), Probe::Failed, passing_in(100), passing_in(400), passing_in(100)] {
        stage.probed(probe);
        assert_eq!(stage.trip(), Some(Trip::Slow));
    }
    assert_eq!((stage.probed(passing_in(100)), stage.trip(), stage.lineup()), (1_000, None, vec![0, 1]));
}

#[test]
fn a_provider_that_stays_slower_is_taken_back_after_five_minutes() {
    let mut stage = Watched::settled();
    let opened = stage.answers(&[400; 5]).now;
    while stage.trip().is_some() {
        stage.probed(passing_in(400));
    }
    assert!((ms(300_000)..ms(315_000)).contains(&(stage.now - opened)));
    assert_eq!(stage.answers(&[400; 100]).trip(), None);
}

#[test]
fn probes_come_at_their_interval_and_three_that_fail_open_it() {
    let mut stage = Watched::new(&[LATE], false);
    let probes = [Probe::Failed, Probe::Failed, Probe::Passed(None), Probe::Failed, Probe::Failed];
    assert_eq!((probes.map(|probe| stage.probed(probe)), stage.trip()), ([10_000; 5], None));
    assert_eq!((stage.probed(Probe::Failed), stage.trip()), (10_000, Some(Trip::Probes)));
}

#[test]
fn a_request_that_succeeds_stands_in_for_a_probe() {
    let mut stage = Watched::settled();
    assert_eq!(stage.probed(Probe::Passed(None)), 10_000);
}

#[test]
fn a_deep_queue_opens_it_until_probes_find_it_short() {
    let mut stage = Watched::settled();
    stage.probed(Probe::Queued);
    assert_eq!((stage.answers(&[100; 5]).trip(), stage.lineup()), (Some(Trip::Queue), vec![1, 0]));
    (0..2).for_each(|_| _ = stage.probed(passing_in(100)));
    assert_eq!(stage.trip(), None);
}

#[test]
fn a_pinned_stage_keeps_its_order() {
    let mut stage = Watched::new(&[LATE], true);
    stage.sees(&[Outcome::Failed; 3]);
    assert_eq!((stage.trip(), stage.lineup()), (Some(Trip::Failures), vec![0, 1]));
    assert_eq!(stage.answers(&[100, 100]).trip(), None);
}

#[test]
fn a_standby_for_failures_does_not_replace_a_provider_that_is_only_slow() {
    let mut stage = Watched::new(&[StandbyWhen::Failed, LATE], false);
    assert_eq!(stage.answers(&[100; 20]).answers(&[400; 5]).lineup(), [2, 0, 1]);
    assert_eq!(stage.sees(&[Outcome::Failed; 3]).lineup(), [1, 2, 0]);
}

#[test]
fn the_agent_races_freely_while_at_most_a_tenth_of_its_requests_were_raced_in_vain() {
    let mut stage = Watched::settled();
    let free = (0..4).map(|_| stage.sees(&[Outcome::Spare]).health.standing().may_race_freely);
    assert_eq!(free.collect::<Vec<_>>(), [true, true, true, false]);
}
