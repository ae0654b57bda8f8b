//! Running a node or a cluster: stores, signals, tokens, load and replay.
