//! The UDP ports that calls' audio may use.

use std::fmt;
use std::str::FromStr;

const EXPECTED: &str = "expected two ports from 1024 to 65535, such as 10000-20000";

/// A range of ports, such as `10000-20000`. A call takes an even port for RTP and the next for RTCP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PortRange {
    first: u16,
    last: u16,
}

impl PortRange {
    /// How many calls it has room for.
    pub fn calls(self) -> usize {
        (usize::from(self.last) + 1 - self.first_even()) / 2
    }

    /// The RTP port whose `turn` it is. Going round leaves a port unused for as long as can be, so that one call's
    /// stragglers do not reach the next.
    pub(crate) fn rtp_port(self, turn: usize) -> u16 {
        (self.first_even() + 2 * (turn % self.calls())) as u16
    }

    fn first_even(self) -> usize {
        usize::from(self.first).next_multiple_of(2)
    }
}

impl FromStr for PortRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let port = |text: &str| text.trim().parse().ok().filter(|&port: &u16| port >= 1024).ok_or(EXPECTED);
        let (first, last) = text.split_once(['-', ':']).ok_or(EXPECTED)?;
        let range = Self { first: port(first)?, last: port(last)? };
        if range.first > range.last {
            Err("the lower port comes first, as in 10000-20000")
        } else if range.calls() == 0 {
            Err("the range has no room for a call, which takes an even port and the next")
        } else {
            Ok(range)
        }
    }
}

impl fmt::Display for PortRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.first, self.last)
    }
}
