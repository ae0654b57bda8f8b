//! Whole calls in simulated time.

mod agenda;
mod barge_in;
mod breakers;
mod ceilings;
mod din;
mod endpointing;
mod failures;
mod idle;
mod line;
mod lineup;
mod pickup;
mod properties;
mod random;
mod replay;
mod simulated;
mod speculation;
mod tools;
mod what_if;
mod word_times;
