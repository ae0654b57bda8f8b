//! Whole calls over real sockets on loopback, with the test in the agent's place on the line.

mod agent;
mod audio;
mod bad_input;
mod dialling;
mod ending;
mod keys;
mod negotiation;
mod renegotiation;
mod signalling;
mod sipp;
mod transfer;
mod webrtc;
