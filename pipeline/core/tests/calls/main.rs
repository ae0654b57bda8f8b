//! Whole calls in simulated time.

mod barge_in;
mod ceilings;
mod din;
mod endpointing;
mod failures;
mod idle;
mod line;
mod properties;
mod simulated;
mod speculation;
mod tools;
