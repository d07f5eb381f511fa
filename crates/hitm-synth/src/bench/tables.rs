//! The benchmark's three tables, in Markdown. Each line is printed as soon as it is measured.

use anyhow::Result;

use super::Timer;
use super::input::Shape;
use super::measure::Measurement;
use super::rows::{REPORT, ROWS, Row, SHAPES, TASKS, commands};

/// Each of [`ROWS`] beside its rival.
pub fn headlines(timer: &mut Timer) -> Result<()> {
    heading(["Command", "Input", "Time", "Peak RSS", "Rival", "Its time", "Its RSS", "Ratio"]);
    for &Row(command, rival, input) in ROWS {
        if timer.is_chosen(command, input.shape) {
            let (ours, theirs) = timer.beside([command, rival], input)?;
            let cells = |it: Measurement| format!("{} | {:.0} MB", time(it), it.megabytes);
            let [command, rival_name] =
                [command, rival].map(|line| line.replace(" -i FILE", "").replace(" FILE", ""));
            line([
                format!("`{command}` | {} | {} | `{rival_name}`", input.name(), cells(ours)),
                theirs.map_or("- | - | -".into(), |it| {
                    format!("{} | {}", cells(it), ratio(ours, it, rival))
                }),
            ]);
        }
    }
    Ok(())
}

/// Every task on every shape of a million records: its time, and its lead over its rival.
pub fn leads(timer: &mut Timer) -> Result<()> {
    heading(["Shape"].into_iter().chain(TASKS));
    for &shape in SHAPES {
        let cells = by_task(timer, shape, |timer, pair @ [_, rival]| {
            let (ours, theirs) = timer.beside(pair, shape.at(1))?;
            Ok(time(ours)
                + &theirs.map_or(String::new(), |it| format!(", {}", ratio(ours, it, rival))))
        })?;
        cells.into_iter().for_each(line);
    }
    Ok(())
}

/// Every task on every shape of ten million records: its time over that of one million, and its
/// memory. The last column has the serial share of `report`.
pub fn growth(timer: &mut Timer) -> Result<()> {
    heading(["Shape"].into_iter().chain(TASKS).chain(["Serial"]));
    let cpus = std::thread::available_parallelism()?.get();
    for &shape in SHAPES.iter().filter(|&&shape| shape != Shape::Recorded) {
        let (mut serial, large) = (None, shape.at(10).path(&timer.options.dir));
        let was_there = large.exists();
        let cells = by_task(timer, shape, |timer, [command, _]| {
            let [small, large] =
                [timer.alone(command, shape.at(1))?, timer.alone(command, shape.at(10))?];
            if command == REPORT {
                serial = large.serial_share(cpus);
            }
            Ok(format!("{:.1}x, {:.0} MB", large.seconds / small.seconds, large.megabytes))
        })?;
        // All of them together would take 15 GB.
        if !was_there && large.exists() {
            std::fs::remove_file(large)?;
        }
        let serial = serial.map_or("-".into(), |share| format!("{:.0}%", 100.0 * share));
        cells.into_iter().for_each(|cells| line(cells.into_iter().chain([serial.clone()])));
    }
    Ok(())
}

/// A shape's name and a cell for each task, unless none is chosen.
fn by_task(
    timer: &mut Timer,
    shape: Shape,
    mut cell: impl FnMut(&mut Timer, [&'static str; 2]) -> Result<String>,
) -> Result<Option<Vec<String>>> {
    let chosen = commands(shape).map(|pair| pair.filter(|pair| timer.is_chosen(pair[0], shape)));
    let mut cells = vec![shape.name()];
    for pair in chosen {
        cells.push(pair.map_or(Ok("-".into()), |pair| cell(timer, pair))?);
    }
    Ok(chosen.iter().any(Option::is_some).then_some(cells))
}

fn heading<'a>(titles: impl IntoIterator<Item = &'a str>) {
    let titles = Vec::from_iter(titles);
    println!("\n| {} |\n|---|{}", titles.join(" | "), "--:|".repeat(titles.len() - 1));
}

fn line(cells: impl IntoIterator<Item = String>) {
    println!("| {} |", Vec::from_iter(cells).join(" | "));
}

fn time(run: Measurement) -> String {
    let decimals = if run.seconds < 1.0 { 3 } else { 1 };
    format!("{}{:.decimals$} s", if run.is_cut { ">" } else { "" }, run.seconds)
}

/// A lead over perf, and a multiple of any other rival's time.
fn ratio(ours: Measurement, theirs: Measurement, rival: &str) -> String {
    let (lead, at_least) = (theirs.seconds / ours.seconds, if theirs.is_cut { ">" } else { "" });
    match rival.starts_with("perf") {
        true => format!("{at_least}{lead:.0$}x", usize::from(lead < 10.0)),
        false => format!("{:.1}x the time", 1.0 / lead),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_ratio_is_a_lead_over_perf_and_a_multiple_of_any_other_rival() {
        let run = |seconds, is_cut| Measurement { seconds, is_cut, ..Measurement::default() };
        assert_eq!(ratio(run(2.0, false), run(10.0, false), "perf script"), "5.0x");
        assert_eq!(ratio(run(2.0, false), run(60.0, true), "perf script"), ">30x");
        assert_eq!(ratio(run(2.0, false), run(10.0, false), "cat"), "0.2x the time");
    }
}
