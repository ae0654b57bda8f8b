//! The gateway between a scripted model and the real model of names.

mod compaction;
mod desk;
mod names;
mod numbers;
mod quota;
mod restoring;
mod small;
mod withholding;
