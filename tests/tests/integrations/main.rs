//! The binary with what lies outside it: a mock Twilio, a mock FHIR scheduler, and a caller at a terminal.

#[path = "../calls/desk.rs"]
#[allow(dead_code, reason = "the suite that owns it uses the rest")]
mod desk;
mod fhir;
mod mock_stream;
mod mock_twilio;
mod terminal;
mod twilio;
mod twilio_cluster;
