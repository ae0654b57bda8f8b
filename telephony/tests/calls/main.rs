//! Whole calls over real sockets on loopback, with the test in the agent's place on the line.

mod access;
mod addresses;
mod agent;
mod audio;
mod bad_input;
mod calls_out;
mod carrier;
mod dialling;
mod dns;
mod ending;
mod keys;
mod negotiation;
mod registration;
mod renegotiation;
mod reports;
mod scenarios;
mod session_timers;
mod signalling;
mod sipp;
mod srtp;
mod tls;
mod torture;
mod transfer;
mod webrtc;
