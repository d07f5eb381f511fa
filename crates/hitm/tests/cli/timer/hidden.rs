//! Addresses that a sample's registers alone do not show.

use hitm_synth::{Mapping, Step, Task};

use super::*;

#[track_caller]
fn verdicts_of(synth: &Synth) -> Value {
    each(&report(synth)["findings"], "verdict")
}

#[test]
fn probes_show_a_pointer_that_does_not_move_and_are_no_samples() {
    let program = Program::new();
    let synth = program.start(&[program.timer(), Event::probe(program.binary.arch().unwrap())]);
    let synth = each_period(synth, |_| {
        [program.sample(1, atomic(0)), program.sample(2, ("after_lost_load", 0, 1))]
    });
    let probed = |offsets: &[u64]| {
        let probe = |offset| program.sample(2, ("overwriting_load", LINE + offset, 1)).event(1);
        report(&synth.clone().accesses(offsets.iter().map(probe)))
    };
    let steady = probed(&[8; 8]);
    assert_eq!(each(&steady["findings"], "verdict"), json!(["false-sharing"]));
    assert_eq!(steady["totals"]["samples"], 2 * PERIODS);
    assert_eq!(probed(&[8, 8, 8, 8, 8, 8, 8, 8, 16])["findings"], json!([]));
    // A pointer that swaps between two buffers too often gives this by chance.
    assert_eq!(probed(&[8; 7])["findings"], json!([]));
    assert_eq!(verdicts_of(&synth), json!([]));
}

#[test]
fn a_pointer_is_read_from_the_stack_unless_a_store_lies_between() {
    let program = Program::new();
    let synth = program.start(&[program.timer().with(sample_type::STACK_USER)]);
    let sampled_at = |label| {
        let reader = Access { stack: vec![0, LINE + 8], ..program.sample(2, (label, 0, 1)) };
        verdicts_of(&each_period(synth.clone(), |_| [program.sample(1, atomic(0)), reader.clone()]))
    };
    assert_eq!(sampled_at("after_load_through_stack"), json!(["false-sharing"]));
    assert_eq!(sampled_at("after_replacing_pointer"), json!([]));
    assert_eq!(sampled_at("before_replacing_pointer"), json!([]));
}

#[test]
fn a_store_after_work_in_another_function_is_found_by_the_return_address() {
    let program = Program::new();
    let synth = program.start(&[program.timer().with(sample_type::STACK_USER)]);
    let returning_to = |caller| {
        verdicts_of(&each_period(synth.clone(), |period| {
            let work = ("in_called_work", LINE, 1 + period % 100);
            [program.sample(1, load(8)), program.called(2, work, caller, &[])]
        }))
    };
    assert_eq!(returning_to("after_called_work"), json!(["false-sharing"]));
    // This leads to a store too, but follows no call.
    assert_eq!(returning_to("add_to"), json!([]));
}

#[test]
fn an_x86_threads_own_storage_is_found_by_its_noted_base() {
    if IS_ARM {
        return;
    }
    let program = Program::new();
    for label in ["after_own_update", "after_own_load"] {
        let synth = program.record(|_| [Some((label, 0, 1)), Some(atomic(0))]);
        let with_bases = |bases: &[u64]| {
            let note = |base| Step::ThreadBase(Task::new(PID, PID + 1, 1), LINE + base);
            verdicts_of(&synth.clone().steps(bases.iter().map(note)))
        };
        assert_eq!(with_bases(&[16]), json!(["false-sharing"]));
        assert_eq!(with_bases(&[8]), json!(["true-sharing"]));
        assert_eq!([with_bases(&[]), with_bases(&[8, 16])], [json!([]), json!([])]);
    }
}

#[test]
fn x86_kernel_samples_have_addresses_where_the_kernels_code_is_at_hand() {
    const TEXT: u64 = 0xffff_ffff_8100_0000;
    const SLIDE: u64 = 0x1200_0000;
    if IS_ARM {
        return;
    }
    let kernel = Program::linked(&["-nostdlib", "-static", &format!("-Wl,-e0,-Ttext={TEXT:#x}")]);
    let timer = kernel.timer().with(sample_type::REGS_INTR);
    let timer = Event { interrupt_registers: timer.user_registers, ..timer };
    let synth = server(Synth::x86().events([timer]));
    let variable = 0xffff_ffff_8200_0000 + SLIDE;
    let synth = each_period(synth.map_kernel(Mapping::kernel(TEXT + SLIDE, 0x1000)), |_| {
        [(1, ("after_absolute_update", 0, 1)), (2, ("after_atomic", variable + 8, 1))].map(
            |(thread, at)| {
                let sample = kernel.sample(thread, at);
                Access { pc: sample.pc.wrapping_sub(BASE) + SLIDE, ..sample }
            },
        )
    });
    let found = report_with(&synth.to_bytes(), &["--vmlinux", kernel.path.to_str().unwrap()]);
    assert_eq!(each(&found["findings"], "verdict"), json!(["false-sharing"]));
    assert_eq!(found["lines"][0]["address"], format!("{variable:#x}"));
    let blind = report(&synth);
    assert_eq!(blind["recording"]["timer"]["in_unread_kernel"], 2 * PERIODS);
    assert!(blind["notes"].to_string().contains("--vmlinux"), "{blind}");
}

#[test]
fn kept_samples_are_exported_with_the_access_that_they_waited_for() {
    let program = Program::new();
    let synth = program.record(|period| match period {
        0..10 => [Some(atomic(0)), Some(load(8)), Some(OWN_WORK)],
        20..30 => [Some(atomic(0)), None, None],
        _ => [None; 3],
    });
    let folder = tempfile::tempdir().unwrap();
    let flags = ["export", "--format", "csv", "-o", folder.path().to_str().unwrap()];
    stdout(run(&synth.to_bytes(), &flags));
    let table = fs::read_to_string(folder.path().join("samples.csv")).unwrap();
    let shown = ["tid", "operation", "atomic", "address", "mapping", "source", "transfer"];
    let mut counts = HashMap::new();
    for row in table.lines().skip(1) {
        let cells = table.lines().next().unwrap().split(',').zip(row.split(','));
        let cells = cells.filter(|(name, value)| shown.contains(name) && !value.is_empty());
        let text = Vec::from_iter(cells.map(|(_, value)| value.trim_matches('"'))).join(" ");
        *counts.entry(text).or_insert(0) += 1;
    }
    let rows = ["101 store true 0x104000 [heap]", "102 load false 0x104008 [heap]", "103", "101"];
    assert_eq!(counts, HashMap::from(rows.map(|row| (row.to_string(), 10))));
}
