//! The turn engine: no I/O, no clock, no threads.

mod budget;
pub mod speech;

pub use budget::{Budget, BudgetError, Stage, StandbyWhen};
