//! One event's rows, column by column.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::facts::{self, Fact};
use super::gather::{Entry, Sum, Sums};
use super::keys::Ranked;
use super::{Breakdown, Field, Key, MemOptions};
use crate::analysis::tally::Latencies;
use crate::data_src::DataSrc;
use crate::views::labels::Labels;
use crate::wording::share;

/// One event's samples.
#[derive(Clone, Debug)]
pub struct Table {
    /// The event's name.
    pub event: String,
    /// How many samples it has.
    pub samples: u64,
    /// Their summed weight.
    pub weight: u64,
    /// The values of each of [`MemOptions::columns`].
    pub columns: Vec<(Field, Values)>,
    /// The rows in order, as positions in the columns.
    pub rows: Vec<usize>,
}

/// A value for each row.
#[derive(Clone, Debug)]
pub enum Values {
    /// Text.
    Labels {
        /// The distinct labels, in order.
        texts: Vec<String>,
        /// Each row's position among them.
        ranks: Vec<u32>,
    },
    /// Whole numbers.
    Counts(Vec<u64>),
    /// Percentages.
    Percents(Vec<f64>),
    /// Means.
    Means(Vec<f64>),
    /// Percentages under the name of each bucket that has any.
    Buckets(Vec<(&'static str, Vec<f64>)>),
}

impl Values {
    /// Labels ascend, and numbers descend.
    fn compare(&self, a: usize, b: usize) -> Ordering {
        match self {
            Self::Labels { ranks, .. } => ranks[a].cmp(&ranks[b]),
            Self::Counts(counts) => counts[b].cmp(&counts[a]),
            Self::Percents(values) | Self::Means(values) => values[b].total_cmp(&values[a]),
            Self::Buckets(_) => Ordering::Equal,
        }
    }
}

impl Table {
    /// Nothing if the event has no samples.
    pub(super) fn new(
        event: &str,
        mut sums: Sums,
        options: &MemOptions,
        labels: &Labels,
    ) -> Option<Self> {
        if options.selection.only_named {
            keep_named(&mut sums, labels);
        }
        let total = |sum| sums.entries.iter().map(|entry| entry.sum(sum)).sum();
        let (samples, weight) =
            (Some(total(Sum::Samples)).filter(|&it| it > 0)?, total(Sum::Weight));
        let mut keys = Vec::from_iter(options.columns.iter().filter_map(|field| match field {
            Field::Key(key) => Some(key.rank(&sums, labels)),
            _ => None,
        }));
        let sorted = sort_by_keys(&keys, sums.entries.len() as u32);
        let (entries, mut start) = (Vec::from_iter(sorted.iter().map(|&(_, entry)| entry)), 0);
        let rows = sorted.chunk_by(|a, b| compare(&keys, a, b).is_eq()).map(|row| {
            start += row.len();
            &entries[start - row.len()..start]
        });
        let rows = rows.collect();
        drop(sorted);
        let groups = Groups { sums: &sums, rows, weight };

        keys.reverse();
        let columns = options.columns.iter().map(|&field| (field, groups.values(field, &mut keys)));
        let columns = Vec::from_iter(columns);
        let column_of = |field| columns.iter().find(|column| column.0 == field).map(|it| &it.1);
        let order = Vec::from_iter(options.order.iter().filter_map(|&field| column_of(field)));
        let mut rows = Vec::from_iter(0..groups.rows.len());
        rows.par_sort_by(|&a, &b| {
            let mut orders = order.iter().map(|values| values.compare(a, b));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal)
        });
        Some(Self { event: event.into(), samples, weight, columns, rows })
    }
}

/// An entry, after as many of its ranks as fit in one number. Those decide most comparisons, and
/// save a cache miss for each key.
type Packed = (u64, u32);

fn sort_by_keys(keys: &[Ranked], count: u32) -> Vec<Packed> {
    let bits = Vec::from_iter(keys.iter().map(|key| usize::BITS - key.texts.len().leading_zeros()));
    let fitting = (0..=keys.len()).rfind(|&count| bits[..count].iter().sum::<u32>() <= u64::BITS);
    let pack = |entry: u32| {
        let ranks = keys.iter().map(|key| u64::from(key.ranks[entry as usize])).zip(&bits);
        (
            ranks.take(fitting.unwrap_or(0)).fold(0, |packed, (rank, bits)| packed << bits | rank),
            entry,
        )
    };
    let mut sorted: Vec<_> = (0..count).into_par_iter().map(pack).collect();
    sorted.par_sort_unstable_by(|a, b| compare(keys, a, b));
    sorted
}

fn compare(keys: &[Ranked], a: &Packed, b: &Packed) -> Ordering {
    let ranks = |entry: u32| keys.iter().map(move |key| key.ranks[entry as usize]);
    a.0.cmp(&b.0).then_with(|| ranks(a.1).cmp(ranks(b.1)))
}

fn keep_named(sums: &mut Sums, labels: &Labels) {
    let [module, offset] = [Fact::CodeModule, Fact::CodeOffset].map(|it| sums.layout.position(it));
    let place = |entry: &Entry| facts::place(entry.fact(module), entry.fact(offset));
    sums.entries.retain(|entry| labels.symbol(place(entry)).is_some());
}

struct Groups<'a> {
    sums: &'a Sums<'a>,
    /// The entries of each row.
    rows: Vec<&'a [u32]>,
    /// The whole table's.
    weight: u64,
}

impl Groups<'_> {
    /// `keys` holds the labels of this and the later keys, with the next at its end.
    fn values(&self, field: Field, keys: &mut Vec<Ranked>) -> Values {
        let mean = |sum| self.each(|row| share(self.sum(row, sum), self.sum(row, Sum::Samples)));
        match field {
            Field::Key(key) => self.labels(key, keys.pop().expect("each key was ranked")),
            Field::Overhead => {
                Values::Percents(self.each(|row| self.percent(self.sum(row, Sum::Weight))))
            }
            Field::Samples => Values::Counts(self.each(|row| self.sum(row, Sum::Samples))),
            Field::Period => Values::Counts(self.each(|row| self.sum(row, Sum::Weight))),
            Field::MeanLatency => Values::Means(mean(Sum::Latency)),
            Field::MeanInstructionLatency => Values::Means(mean(Sum::InstructionLatency)),
            Field::MeanStageLatency => Values::Means(mean(Sum::StageLatency)),
            Field::Percentile(percent) => Values::Counts(self.percentiles(percent)),
            Field::Breakdown(breakdown) => self.buckets(breakdown),
        }
    }

    fn each<T: Send>(&self, value: impl Fn(&[u32]) -> T + Sync) -> Vec<T> {
        self.rows.par_iter().map(|row| value(row)).collect()
    }

    fn entries(&self, row: &[u32]) -> impl Iterator<Item = Entry<'_>> {
        row.iter().map(|&entry| self.sums.entries[entry as usize])
    }

    fn sum(&self, row: &[u32], sum: Sum) -> u64 {
        self.entries(row).map(|entry| entry.sum(sum)).sum()
    }

    fn percent(&self, weight: u64) -> f64 {
        100.0 * weight as f64 / self.weight as f64
    }

    fn labels(&self, key: Key, Ranked { ranks, texts }: Ranked) -> Values {
        let sum = match key {
            Key::Latency { summed: true } => Sum::Latency,
            Key::InstructionLatency { summed: true } => Sum::InstructionLatency,
            Key::StageLatency { summed: true } => Sum::StageLatency,
            _ => return Values::Labels { texts, ranks: self.each(|row| ranks[row[0] as usize]) },
        };
        Values::Counts(self.each(|row| self.sum(row, sum)))
    }

    fn percentiles(&self, percent: u8) -> Vec<u64> {
        let latency = self.sums.layout.position(Fact::Latency);
        self.each(|row| {
            let mut latencies = Latencies::default();
            for entry in self.entries(row) {
                latencies.add_many(entry.fact(latency) as u32, entry.sum(Sum::Samples));
            }
            latencies.percentiles([percent.into()])[0].map_or(0, u64::from)
        })
    }

    fn buckets(&self, breakdown: Breakdown) -> Values {
        let word = self.sums.layout.position(Fact::DataSrc);
        let bucket_of = |entry: &Entry| breakdown.bucket(DataSrc(entry.fact(word)));
        let used = breakdown.buckets().iter().enumerate().filter(|&(bucket, _)| {
            self.sums.entries.iter().any(|entry| bucket_of(entry) == bucket)
        });
        let percents = |bucket| {
            self.each(|row| {
                let inside = self.entries(row).filter(|entry| bucket_of(entry) == bucket);
                self.percent(inside.map(|entry| entry.sum(Sum::Weight)).sum())
            })
        };
        Values::Buckets(used.map(|(bucket, &name)| (name, percents(bucket))).collect())
    }
}
