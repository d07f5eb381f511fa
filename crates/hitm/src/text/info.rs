//! A recording's description as text.

use std::io::{self, Write};

use hitm_core::wording::{count, thousands};
use hitm_core::{Format, Info, Nanos};

use super::style::FAINT;
use super::table::Column::{Left, Names, Right};
use super::table::Table;
use super::{paragraph, warnings};
use crate::phrases::recording::duration;

pub fn write(out: &mut dyn Write, name: &str, info: &Info) -> io::Result<()> {
    let format = match info.format {
        Format::File => "file",
        Format::Pipe => "pipe",
        Format::Directory => "folder",
        Format::RawSpe => "bare SPE buffer",
    };
    let sampling = &info.sampling;
    let nodes = info.nodes.iter().map(|(node, cpus)| {
        format!(
            "{node}: {}",
            if cpus.is_empty() { "no CPUs".into() } else { format!("CPU {cpus}") }
        )
    });
    let facts = [
        (
            "Recording",
            Some(format!("{name} ({format}{})", if info.compressed { ", zstd" } else { "" })),
        ),
        ("Command", Some(info.command_line.join(" "))),
        ("perf", info.perf_version.clone()),
        ("Host", info.hostname.clone()),
        ("Kernel", info.os_release.clone()),
        ("Architecture", info.arch.clone()),
        ("Processor", info.processor.clone()),
        ("CPUs", info.cpus.map(|cpus| cpus.to_string())),
        ("Nodes", Some(Vec::from_iter(nodes).join("; "))),
        ("Cache line", info.line_size.map(|size| count(size, "byte"))),
        (
            "Samples",
            Some(format!(
                "{}, of which {} are memory accesses",
                thousands(info.samples),
                thousands(info.memory_samples)
            )),
        ),
        ("Sampled by", sampling.method.clone().filter(|_| info.memory_samples > 0)),
        ("Latency filter", sampling.latency_filter.map(|cycles| count(cycles, "cycle"))),
        ("Time", info.time_span.map(time_span)),
    ];
    for (label, value) in facts {
        value
            .iter()
            .filter(|value| !value.is_empty())
            .try_for_each(|value| paragraph(out, &format!("{label:16}"), FAINT, value))?;
    }
    warnings(out, &info.warnings)?;

    let mut events = Table::new(&[("samples", Right), ("period", Right), ("event", Names)]);
    for event in &info.events {
        let rate = event
            .period
            .map(thousands)
            .or(event.frequency.map(|hertz| format!("{} Hz", thousands(hertz))));
        events.row([
            thousands(event.samples).into(),
            rate.unwrap_or_default().into(),
            (&event.name).into(),
        ]);
    }
    let mut records = Table::new(&[("records", Right), ("type", Left)]);
    info.records
        .iter()
        .for_each(|(kind, &number)| records.row([thousands(number).into(), kind.into()]));
    for table in [events, records].iter().filter(|_| info.format != Format::RawSpe) {
        writeln!(out)?;
        table.write(out, 0)?;
    }
    Ok(())
}

/// The ends are exact, so that they can be given to `--time`.
fn time_span((first, last): (Nanos, Nanos)) -> String {
    let seconds = |time: Nanos| format!("{}.{:09}", time.0 / 1_000_000_000, time.0 % 1_000_000_000);
    format!(
        "{}, from {} to {}",
        duration((last.0 - first.0) as f64 / 1e9),
        seconds(first),
        seconds(last)
    )
}
