//! Which samples count as taken while another thread ran.

use hitm_synth::{Step, Switches, Task};

use super::*;

const MICROSECOND: u64 = 1000;

fn task(thread: u32) -> Task {
    Task::new(PID, PID + thread, thread)
}

/// In every third period, two threads each serve a request of 30 µs, and are sampled 20 µs into
/// it. The second starts so many microseconds after the first.
fn short_requests(program: &Program, synth: Synth, lag: impl Fn(u64) -> u64) -> Synth {
    (0..PERIODS).fold(synth, |synth, request| {
        [(1, 0), (2, lag(request))].into_iter().fold(synth, |synth, (thread, lag)| {
            let at = |time| Step::At(start_of(3 * request) + (lag + time) * MICROSECOND);
            let sample = program.sample(thread, atomic(8 * u64::from(thread)));
            synth
                .steps([at(0), Step::Run(task(thread)), at(20), Step::Access(sample)])
                .steps([at(30), Step::Sleep(task(thread))])
        })
    })
}

fn kept(report: &Value) -> u64 {
    report["recording"]["timer"]["kept"].as_u64().unwrap()
}

#[test]
fn switch_records_tell_exactly_which_short_requests_ran_together() {
    let program = Program::new();
    for switches in [Switches::PerTask, Switches::CpuWide] {
        let synth = program.start(&[program.timer()]).switches(switches);
        // Both samples lie in the other's request, then only the first's does, and then neither.
        let lags = |request| [5, 15, 25, 40][request as usize % 4];
        let mixed = short_requests(&program, synth.clone(), lags);
        assert_eq!(kept(&report(&mixed)), PERIODS * 3 / 4);
        assert_eq!(each(&report(&mixed)["findings"], "verdict"), json!(["false-sharing"]));
        assert_eq!(kept(&report_with(&mixed.to_bytes(), &["--tid", "101"])), 0);
        let in_turn = report(&short_requests(&program, synth, |_| 40));
        assert_eq!((kept(&in_turn), &in_turn["findings"]), (0, &json!([])));
    }
}

#[test]
fn without_switch_records_short_requests_are_together_if_near_and_on_other_cpus() {
    let program = Program::new();
    let synth = program.start(&[program.timer()]);
    let with_lag = |lag| kept(&report(&short_requests(&program, synth.clone(), |_| lag)));
    assert_eq!([5, 90, 150].map(with_lag), [2 * PERIODS, 2 * PERIODS, 0]);
    let one_cpu = |_| [1, 2].map(|thread| program.sample(thread, atomic(0)).on(1));
    assert_eq!(kept(&report(&each_period(synth.clone(), one_cpu))), 0);
    let moving = |period| [program.sample(1, atomic(0)).on(period as u32 % 2)];
    assert_eq!(kept(&report(&each_period(synth, moving))), 0);
}

#[test]
fn a_switch_says_nothing_beyond_its_burst() {
    let program = Program::new();
    // Thread 2 is switched in during the first burst, and out during the last. In the others
    // it has no records, and runs only in the second.
    let mut synth = program.start(&[program.timer()]).switches(Switches::PerTask);
    for burst in 0..5 {
        let periods = burst * 500..burst * 500 + 100;
        for period in periods.clone() {
            let threads = if [2, 3].contains(&burst) { 1..=1 } else { 1..=2 };
            let samples = threads.map(|thread| program.sample(thread, OWN_WORK));
            synth = synth.at(start_of(period) + 10 * MICROSECOND).accesses(samples);
        }
        synth = synth.steps((burst == 4).then_some(Step::Sleep(task(2))));
        synth = synth.step(Step::Burst(start_of(periods.start)..start_of(periods.end)));
    }
    // The very first sample comes before the other thread's switch.
    assert_eq!(kept(&report(&synth)), 3 * 200 - 1);
}

#[test]
fn a_thread_that_exits_stops_running_without_a_switch() {
    let program = Program::new();
    let synth = program.start(&[program.timer()]).switches(Switches::PerTask);
    let synth = each_period(synth, |period| {
        let threads = if period < 100 { &[2, 1][..] } else { &[1] };
        threads.iter().map(|&thread| program.sample(thread, OWN_WORK))
    });
    assert_eq!(kept(&report(&synth)), 2 * 100 - 1);
}

#[test]
fn an_atomic_across_two_lines_is_found_in_a_thread_that_runs_alone() {
    let program = Program::new();
    let alone = |offset| report(&program.record(|_| [Some(atomic(offset))]));
    let split = alone(60);
    assert_eq!(split["findings"][0]["fix"]["kind"], "align-crossing");
    assert_eq!(
        json!([split["outcome"], split["recording"]["timer"]["together"]]),
        json!(["cannot-tell", 0.0])
    );
    assert_eq!(alone(56)["findings"], json!([]));
}
