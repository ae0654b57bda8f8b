//! Running a node or a cluster: stores, signals, tokens, load and replay.

#[allow(dead_code, reason = "the suite of the API uses the rest")]
#[path = "../api/absentee.rs"]
mod absentee;
#[allow(dead_code, reason = "the suite of calls uses the rest")]
#[path = "../calls/desk.rs"]
mod desk;
#[allow(dead_code, reason = "the suite of the API uses the rest")]
#[path = "../api/receiver.rs"]
mod receiver;
mod records;
mod replay;
mod running;

mod access;
mod admission;
mod cluster;
#[cfg(target_os = "linux")]
mod soak;
mod store;
