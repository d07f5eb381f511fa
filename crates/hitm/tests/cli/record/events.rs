//! Which events are chosen on which machine.

use super::machines::{Machine, NEOVERSE_V2};
use crate::support::refusal;

const TIMER: &str =
    "-e cpu-clock:u -F 10000 -d --sample-cpu --user-regs --no-bpf-event -o perf.data";
/// What the kernel refuses an ordinary user at `perf_event_paranoid` 2.
const PRIVILEGED: &str = "--phys-data|pa_enable";

fn planned(machine: &Machine, refused: &str) -> String {
    machine.planned("record", "", refused)
}

#[track_caller]
fn assert_events(machine: Machine, events: &str) {
    let rest = "-F 10000 -d --sample-cpu -W --phys-data --no-bpf-event -o perf.data";
    assert_eq!(planned(&machine, ""), format!("{events} {rest}"));
}

#[test]
fn spe_keeps_every_store_and_says_which_thread_ran() {
    assert_eq!(
        planned(&Machine::graviton(), ""),
        "-e arm_spe_0/ts_enable=1,pa_enable=1,load_filter=1,store_filter=1,jitter=1/ -c 65536 -d \
         --sample-cpu -W --phys-data --switch-events --no-bpf-event -o perf.data"
    );
}

#[test]
fn an_ordinary_user_gets_spe_without_physical_addresses() {
    let flags = planned(&Machine::graviton(), PRIVILEGED);
    assert!(flags.starts_with("-e arm_spe_0/ts_enable=1,load_filter=1,store_filter=1,"), "{flags}");
    assert!(flags.contains("--all-user"), "{flags}");
}

#[test]
fn every_spe_unit_is_used_unless_perf_takes_only_one() {
    let machine = Machine::arm(2, NEOVERSE_V2).with_spe(0).with_spe(1);
    let flags = planned(&machine, "");
    assert!(flags.contains("-e arm_spe_0/") && flags.contains("-e arm_spe_1/"), "{flags}");
    assert!(flags.contains("-c 4096"), "{flags}");
    let output = machine.hitm("record --dry-run", "arm_spe_1").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stdout).contains("arm_spe_0/ts_enable=1,pa_enable=1"));
    assert!(String::from_utf8_lossy(&output.stderr).contains("only the CPUs of arm_spe_0"));
}

#[test]
fn intel_and_power_record_loads_and_stores_on_each_kind_of_core() {
    assert_events(Machine::skylake(), "-e cpu/mem-loads,ldlat=30/P -e cpu/mem-stores/P");
    assert_events(
        Machine::sapphire_rapids(),
        "-e {cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/}:P -e cpu/mem-stores/P",
    );
    assert_events(
        Machine::alder_lake(),
        "-e cpu_atom/mem-loads,ldlat=30/P -e cpu_atom/mem-stores/P \
         -e {cpu_core/mem-loads-aux/,cpu_core/mem-loads,ldlat=30/}:P -e cpu_core/mem-stores/P",
    );
    assert_events(Machine::power10(), "-e cpu/mem-loads/ -e cpu/mem-stores/");
}

#[test]
fn ibs_is_unfiltered_and_needs_the_drivers_help_for_an_ordinary_user() {
    assert_events(Machine::zen4(), "-e ibs_op//");
    assert_events(Machine::zen5(), "-e ibs_op//");
    assert!(planned(&Machine::zen5(), "ibs_op//").starts_with("-e ibs_op/swfilt=1/ "));
    assert_eq!(planned(&Machine::zen4(), "ibs_op//"), TIMER);
}

#[test]
fn the_timer_stands_in_for_hardware_that_is_absent_or_cannot_show_transfers() {
    let machines = [
        Machine::x86("GenuineIntel", 6, 85, "hypervisor"),
        Machine::skylake().pmu("cpu", &[("caps/max_precise", "0")]),
        Machine::arm(2, NEOVERSE_V2),
        Machine::zen3(),
        Machine::zen4().sysctl("osrelease", "5.15.0-91-generic"),
    ];
    machines.iter().for_each(|machine| assert_eq!(planned(machine, ""), TIMER));
}

#[test]
fn the_source_can_be_insisted_on() {
    assert_eq!(Machine::graviton().planned("record", "--source timer", ""), TIMER);
    assert!(Machine::zen3().planned("record", "--source hardware", "").starts_with("-e ibs_op//"));
    let output = Machine::graviton().hitm("record --source hardware -a", "arm_spe").output();
    assert!(refusal(output.unwrap(), 1).contains("perf cannot open Arm SPE (Access is limited)"));
}

#[test]
fn no_timer_recording_is_made_that_could_not_be_read() {
    let output = Machine::power8().hitm("record -a", "").output().unwrap();
    assert!(refusal(output, 1).contains("only from x86-64 and AArch64"));
}

#[test]
fn the_target_is_passed_on() {
    assert_eq!(Machine::zen3().planned("record", "-p 7,8 -p 9", ""), format!("{TIMER} -p 7,8,9"));
    assert_eq!(
        Machine::zen3().planned("record", "-a sleep 1", ""),
        format!("{TIMER} -a -- sleep 1")
    );
}
