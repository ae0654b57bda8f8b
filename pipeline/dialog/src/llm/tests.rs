//! The tool loop against a scripted model and a real database.
