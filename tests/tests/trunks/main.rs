//! The binary on a trunk: with Kamailio and baresip, and with a scripted phone in a carrier's place.

mod daemon;
#[expect(dead_code, reason = "only the agent on the mocks is needed here")]
#[path = "../calls/desk.rs"]
mod desk;
mod flags;
mod kamailio;
mod numbers;
mod registered;
