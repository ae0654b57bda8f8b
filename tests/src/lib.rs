//! Mocks, peers and end-to-end tests.

pub mod mocks;
