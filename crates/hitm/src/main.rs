//! The `hitm` command.

fn main() {}
