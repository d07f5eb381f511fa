use anyhow::Result;
use hitm_core::views::script::{ColumnChoice, Itrace, Script, ScriptOptions};

use crate::input::Input;
use crate::output;
use crate::perf_text::script::Printer;

/// List every sample in time order, as `perf script` does
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  hitm script\n  \
    hitm script --itrace=M -F tid,time,addr,data_src,weight,ip,sym --ns")]
pub struct Args {
    /// The fields to show, or changes to the usual ones such as +addr,-period: comm, pid, tid, cpu,
    /// time, period, event, flags, addr, data_src, weight, ins_lat, retire_lat, ip, sym, symoff,
    /// dso, brstack, phys_addr, data_page_size, code_page_size
    #[arg(short = 'F', long, allow_hyphen_values = true)]
    fields: Vec<ColumnChoice>,
    /// The samples to make of SPE records: M memory, b branch, f first-level cache, m last-level
    /// cache, t TLB, a remote access, iNi every Nth record, l branch stacks [default: all but l]
    #[arg(long, value_name = "LETTERS", num_args = 0..=1, require_equals = true, default_missing_value = "")]
    itrace: Option<Itrace>,
    /// Show times in nanoseconds
    #[arg(long)]
    ns: bool,
    /// Leave out call chains
    #[arg(short = 'G', long)]
    hide_call_graph: bool,
    /// Read the file whoever owns it, as hitm always does
    #[arg(short, long)]
    force: bool,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let options = ScriptOptions {
            columns: self.fields.into_iter().fold(ColumnChoice::default(), ColumnChoice::then),
            itrace: self.itrace.unwrap_or_default(),
            hide_call_chains: self.hide_call_graph,
            symbols: self.input.symbol_paths()?,
        };
        let warnings = self.input.stream(|recording| -> Result<_> {
            let script = Script::new(recording, &options)?;
            let mut printer = Printer::new(&script, self.ns);
            script.entries.for_each_batch(|batch| {
                output::in_parallel(&printer.plan(batch), |task, out| printer.write(task, out))
            })?;
            Ok(script.warnings())
        })?;
        output::warn(&warnings);
        Ok(())
    }
}
