//! Files and folders appear only when they are whole.

use std::os::unix::process::ExitStatusExt;

use hitm_synth::{Mapping, Synth, example};
use signal_hook::consts::SIGXFSZ;

use crate::support::*;

#[test]
fn a_run_that_is_killed_while_it_writes_leaves_no_file() {
    for (command, flag, name) in
        [("export", "-o", "."), ("report", "--html", "page.html"), ("bundle", "-o", "names")]
    {
        let folder = tempfile::tempdir().unwrap();
        // Like SIGKILL, this limit ends hitm with no chance to clean up, but always in a write.
        let mut limited = hitm_after("ulimit -c 0; ulimit -f 8");
        limited.args([command, example::RECORDING, flag]).arg(folder.path().join(name));
        assert_eq!(limited.output().unwrap().status.signal(), Some(SIGXFSZ), "{command}");
        assert_eq!(folder.path().read_dir().unwrap().count(), 0, "{command}");
    }
}

#[test]
fn a_bundle_can_have_more_files_than_are_usually_open() {
    let (root, mut synth) = (tempfile::tempdir().unwrap(), Synth::x86());
    std::fs::create_dir(root.path().join("tmp")).unwrap();
    for pid in 1..=100 {
        std::fs::write(root.path().join(format!("tmp/perf-{pid}.map")), "1000 10 run\n").unwrap();
        synth = synth.process(pid, "java").map(pid, Mapping::anonymous(0x1000, 0x1000).prot(7));
        synth = synth.access(pull(LINE).by(pid, pid).pc(0x1000));
    }
    let (recording, bundle) = (file_of(&synth.to_bytes()), root.path().join("names"));
    let mut limited = hitm_after("ulimit -Sn 50");
    limited.arg("bundle").arg(recording.path()).arg("--symfs").arg(root.path());
    stdout(limited.arg("-o").arg(&bundle).output().unwrap());
    assert_eq!(bundle.join("tmp").read_dir().unwrap().count(), 100);
}
