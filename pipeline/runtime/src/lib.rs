//! Carries a call's events and actions between the turn engine, the line and the providers.
