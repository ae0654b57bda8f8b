//! Mocks, peers and end-to-end tests.

pub mod collector;
pub mod harness;
pub mod jaeger;
pub mod mocks;
