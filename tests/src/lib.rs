//! Mocks, peers and end-to-end tests.

pub mod chat;
pub mod collector;
pub mod counting;
pub mod harness;
pub mod jaeger;
pub mod mocks;
