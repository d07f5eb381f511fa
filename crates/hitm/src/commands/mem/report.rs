use std::io::{self, BufWriter, Write};

use anyhow::Result;
use clap::builder::NonEmptyStringValueParser;
use hitm_core::views::mem::{Field, Listing, MemOptions, MemSelection};
use hitm_core::views::memory_budget;

use super::common::{Common, Operation};
use super::fields::{self, List};
use crate::input::Input;
use crate::output;
use crate::perf_text::mem::{self, ListFormat};

const USUAL_KEYS: &str = "local_weight,mem,sym,dso,symbol_daddr,dso_daddr,snoop,tlb,locked,blocked";
const FURTHER_LATENCIES: &str = "local_ins_lat,local_p_stage_cyc";
const STORE_KEYS: &str = "mem,sym,dso,symbol_daddr,dso_daddr,tlb,locked";
/// What tells one source from another.
const SOURCE_KEYS: &str = "mem,snoop";
const PERCENTILES: [Field; 4] =
    [Field::Percentile(50), Field::Percentile(90), Field::Percentile(99), Field::Percentile(100)];

/// Group memory accesses and weigh them by latency, as `perf mem report` does
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = "Examples:\n  hitm mem report -s mem,sym\n  hitm mem report -F overhead,cache,snoop,sym\n  hitm mem report --percentiles"
)]
pub struct Args {
    /// What to group by, such as mem,sym,dso,symbol_daddr
    #[arg(short, long, value_name = "KEYS", value_parser = fields::sort_keys)]
    sort: Option<List>,
    /// The columns: sort keys, overhead, sample, period, weight1 to weight3, and the breakdowns
    /// op, cache, memory, snoop and dtlb
    #[arg(short = 'F', long, value_name = "FIELDS", value_parser = fields::output_fields)]
    fields: Option<List>,
    /// Add each row's latency percentiles; without -s or -F, a row is a source
    #[arg(long)]
    percentiles: bool,
    /// List each sample, in time order
    #[arg(short = 'D', long, conflicts_with_all = ["sort", "fields", "percentiles"])]
    dump_raw_samples: bool,
    /// Put this between columns
    #[arg(short = 'x', long, value_name = "TEXT", value_parser = NonEmptyStringValueParser::new())]
    field_separator: Option<String>,
    /// Leave out samples whose code has no symbol
    #[arg(short = 'U', long)]
    hide_unresolved: bool,
    /// Print text, as this command always does
    #[arg(long)]
    stdio: bool,
    /// Show how many samples each row has, as this command does without -F
    #[arg(short = 'n', long)]
    show_nr_samples: bool,
    /// Make one memory sample of each SPE load and store, as this command always does
    #[arg(long, value_name = "M", value_parser = ["M"], hide_possible_values = true)]
    itrace: Option<String>,
    #[command(flatten)]
    input: Input,
}

impl Args {
    pub(super) fn run(self, common: &Common) -> Result<()> {
        let selection = MemSelection {
            only_stores: !common.operations.contains(&Operation::Load),
            only_loads: !common.operations.contains(&Operation::Store),
            only_named: self.hide_unresolved,
            symbols: self.input.symbol_paths()?,
        };
        let warnings = match self.dump_raw_samples {
            true => self.list(common, &selection)?,
            false => self.tabulate(common, selection)?,
        };
        output::warn(&warnings);
        Ok(())
    }

    fn list(&self, common: &Common, selection: &MemSelection) -> Result<Vec<String>> {
        let format = ListFormat {
            physical: common.phys_data,
            page_size: common.data_page_size,
            separator: self.field_separator.as_deref(),
        };
        self.input.stream(|recording| {
            let listing = Listing::new(recording, selection)?;
            let mut out = BufWriter::with_capacity(64 << 10, io::stdout().lock());
            format.write_heading(&mut out)?;
            listing.for_each(|sample, path, function| {
                anyhow::Ok(format.write(&mut out, sample, path, function)?)
            })?;
            out.flush()?;
            Ok(listing.warnings())
        })
    }

    fn tabulate(&self, common: &Common, selection: MemSelection) -> Result<Vec<String>> {
        let sort_order = self.sort_order(common, &selection);
        let keys = sort_order.as_deref().map(fields::sort_keys).transpose();
        let (columns, order) = self.layout(keys.map_err(anyhow::Error::msg)?);
        let result = self.input.read(|recording| {
            let memory_budget = memory_budget(recording);
            recording.mem(&MemOptions { columns, order, selection, memory_budget })
        })?;
        let separator = self.field_separator.as_deref();
        let write =
            || output::plain(|out| mem::write(out, &result, sort_order.as_deref(), separator));
        self.input.threads()?.install(write)?;
        Ok(result.warnings)
    }

    /// Whether `-F` gives all the columns but the sort keys.
    fn has_own_columns(&self) -> bool {
        self.fields.as_ref().is_some_and(|list| !list.extends)
    }

    /// The keys to group by, unless `-F` alone decides that.
    fn sort_order(&self, common: &Common, selection: &MemSelection) -> Option<String> {
        let added = [(common.phys_data, "phys_daddr"), (common.data_page_size, "data_page_size")];
        let added = Vec::from_iter(added.iter().filter(|it| it.0).map(|it| it.1));
        let mut keys = match &self.sort {
            Some(list) if list.extends => vec![USUAL_KEYS, FURTHER_LATENCIES, &list.text],
            Some(list) => vec![&*list.text],
            None if self.has_own_columns() => Vec::new(),
            None if self.percentiles => vec![SOURCE_KEYS],
            None if selection.only_stores => vec![STORE_KEYS],
            None if !added.is_empty() => vec![USUAL_KEYS],
            None => vec![USUAL_KEYS, FURTHER_LATENCIES],
        };
        keys.extend(added);
        (!keys.is_empty()).then(|| keys.join(","))
    }

    /// The columns, and what rows are sorted by.
    fn layout(&self, keys: Option<List>) -> (Vec<Field>, Vec<Field>) {
        let keys = keys.map(|list| list.fields).unwrap_or_default();
        let asked = self.fields.as_ref().map_or(&[][..], |list| &list.fields);
        let usual: &[Field] =
            if self.has_own_columns() { &[] } else { &[Field::Overhead, Field::Samples] };
        let percentiles: &[Field] = if self.percentiles { &PERCENTILES } else { &[] };
        let mut columns = Vec::new();
        for field in [usual, asked, percentiles, &keys].concat() {
            if !columns.contains(&field) {
                columns.push(field);
            }
        }
        let by_overhead = !self.has_own_columns() && !keys.contains(&Field::Overhead);
        let first: &[Field] = if by_overhead { &[Field::Overhead] } else { &[] };
        let order = [first, &keys, &columns].concat();
        (columns, order)
    }
}
