//! Calls to the real binary, over real sockets.

mod api;
mod bad_input;
mod bench;
mod breakers;
mod ceilings;
mod commands;
mod conversation;
mod desk;
mod doctor;
mod failover;
mod network;
mod operations;
mod peers;
mod report;
mod starting;
mod transfer;
mod whip;
