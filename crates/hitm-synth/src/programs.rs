//! The flags that name the programs to measure.

use std::path::PathBuf;

#[derive(clap::Args)]
pub struct Hitm {
    /// The hitm program
    #[arg(id = "hitm", long, value_name = "HITM", default_value = "target/release/hitm")]
    pub path: PathBuf,
}

#[derive(clap::Args)]
pub struct Perf {
    /// The perf program
    #[arg(id = "perf", long, value_name = "PERF", default_value = "perf")]
    pub path: PathBuf,
}
