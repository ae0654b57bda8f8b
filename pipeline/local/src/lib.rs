//! Embedded speech and language models.
