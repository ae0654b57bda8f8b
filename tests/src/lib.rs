//! Mocks, peers and end-to-end tests.
