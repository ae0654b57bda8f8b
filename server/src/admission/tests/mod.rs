mod machines;
mod policy;
