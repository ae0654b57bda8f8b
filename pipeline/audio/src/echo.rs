//! Predicts how loud the agent's own voice may be in the caller's audio.
//!
//! It compares the two sides' levels at every delay. Where the agent's level explains the caller's, there is an echo,
//! and its loss is the mean difference. Levels are the natural logarithms of 10 ms blocks' powers.

/// The longest echo: 480 ms.
const DELAYS: usize = 48;
/// Packets are dated to the block, and a jitter buffer moves them.
const EDGE: usize = 2;
/// So a delay is known no better than this.
const SLACK: usize = 2 * EDGE + 1;
/// Holds the delays, and packets that were sent ahead of the audio that has been heard.
const RING: usize = 128;
/// Quieter sound of the agent's (about -40 dBFS) teaches nothing.
const TEACHING_LEVEL: f32 = 11.5;
/// The blocks that a delay must have been judged on, and those that it remembers.
const LEAST_EVIDENCE: f32 = 60.0;
const MEMORY: f32 = 300.0;
/// Until then an echo may have any delay, and be this loud: 11 dB down.
const FEARED_GAIN: f32 = -2.5;
/// Speech is 6 dB over the echo that is expected.
const MARGIN: f32 = 1.4;
/// A room's echo fades by 2 dB a block.
const FADE: f32 = 0.46;
/// The share of the changes in the caller's level that an echo leaves unexplained, at most.
const UNEXPLAINED: f32 = 0.5;
/// A monotone has few changes to explain. Its echo is known by a loss that is steady to about 2 dB.
const STEADY_GAIN: f32 = 0.25;

#[derive(Clone, Copy, Default)]
struct Spread {
    mean: f32,
    variance: f32,
}

impl Spread {
    fn add(&mut self, value: f32, weight: f32) {
        let off = value - self.mean;
        self.mean += weight * off;
        self.variance = (1.0 - weight) * (self.variance + weight * off * off);
    }
}

#[derive(Clone, Copy, Default)]
struct Delay {
    blocks: f32,
    heard: Spread,
    gain: Spread,
}

/// The most power that an echo could have in a block.
#[derive(Clone, Copy)]
pub(crate) struct Echo {
    pub(crate) power: f32,
    /// The line has been heard to echo. Otherwise it is only too early to say that it does not.
    pub(crate) proven: bool,
}

pub(crate) struct EchoGuard {
    /// The agent's level, by the number of the block in which it was sent.
    sent: [(u64, f32); RING],
    delays: [Delay; DELAYS],
    /// The one whose loss is steadiest.
    best: Option<(usize, Delay)>,
    expected: f32,
    proven: bool,
    /// The line's background, which an echo cannot raise.
    background: f32,
}

impl EchoGuard {
    pub(crate) fn new() -> Self {
        Self {
            sent: [(0, 0.0); RING],
            delays: [Delay::default(); DELAYS],
            best: None,
            expected: 0.0,
            proven: false,
            background: f32::MAX,
        }
    }

    /// A packet fills two blocks. It is put in a third too, in case the next is dated late.
    pub(crate) fn on_sent(&mut self, first_block: u64, power: f32) {
        (first_block..first_block + 3)
            .for_each(|block| self.sent[block as usize % RING] = (block, power.max(1.0).ln()));
    }

    pub(crate) fn hear(&mut self, block: u64, power: f32, floor: f32) -> Echo {
        let level = power.max(1.0).ln();
        let by_delay: [f32; DELAYS + SLACK] = std::array::from_fn(|delay| {
            let then = block.saturating_sub(delay as u64);
            Some(self.sent[then as usize % RING]).filter(|&(block, _)| block == then).map_or(0.0, |(_, level)| level)
        });
        let sent = |delay: usize| by_delay[delay];
        let loudest = |delays: std::ops::RangeInclusive<usize>| by_delay[delays].iter().copied().fold(0.0, f32::max);
        let loudest_of_all = loudest(0..=DELAYS);
        self.background = if loudest_of_all > 0.0 { self.background.min(floor.ln()) } else { floor.ln() };
        // A caller who talks over a known echo must not make it unknown.
        let level =
            if self.proven { level.min(self.expected.max(self.background + MARGIN) - MARGIN / 2.0) } else { level };
        // Next to a silence of the agent's, a block that is dated a little wrongly would look like no echo.
        let teaches = |delay: usize| {
            sent(delay) > TEACHING_LEVEL && sent(delay.saturating_sub(EDGE)) > 0.0 && sent(delay + EDGE) > 0.0
        };
        if loudest_of_all > TEACHING_LEVEL {
            for (delay, stats) in self.delays.iter_mut().enumerate().filter(|&(delay, _)| teaches(delay)) {
                stats.blocks = (stats.blocks + 1.0).min(MEMORY);
                stats.heard.add(level, stats.blocks.recip());
                stats.gain.add(level - sent(delay), stats.blocks.recip());
            }
            let judged = self.delays.iter().copied().enumerate().filter(|(_, stats)| stats.blocks >= LEAST_EVIDENCE);
            self.best = judged.min_by(|(_, a), (_, b)| a.gain.variance.total_cmp(&b.gain.variance));
        }
        let unexplained = |stats: &Delay| (stats.gain.variance + 0.01) / (stats.heard.variance + 0.01);
        let has_sound = |stats: &Delay| stats.heard.mean > self.background + MARGIN;
        // An echo that is known is forgotten only when it has gone, not when a bad line blurs it.
        let is_steady = |stats: &Delay| has_sound(stats) && (self.proven || stats.gain.variance < STEADY_GAIN);
        let proven = self.best.filter(|(_, stats)| unexplained(stats) < UNEXPLAINED || is_steady(stats));
        let longest = &self.delays[DELAYS - 1];
        let is_too_early = longest.blocks < LEAST_EVIDENCE || (longest.blocks < MEMORY && has_sound(longest));
        let expected = match proven {
            Some((delay, stats)) => loudest(delay.saturating_sub(SLACK)..=delay + SLACK) + stats.gain.mean + MARGIN,
            None if is_too_early => loudest_of_all + FEARED_GAIN,
            None => 0.0,
        };
        (self.expected, self.proven) = (expected.max(self.expected - FADE), proven.is_some());
        Echo { power: self.expected.exp(), proven: self.proven }
    }
}
