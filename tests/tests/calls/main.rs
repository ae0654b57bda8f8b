//! Calls to the real binary, over real sockets.

mod api;
mod bad_input;
mod baresip;
mod bench;
mod ceilings;
mod commands;
mod conversation;
mod desk;
mod network;
mod operations;
mod peers;
mod transfer;
mod whip;
