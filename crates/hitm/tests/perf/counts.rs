use crate::recordings::{self, SAMPLES, Variety};

#[test]
#[ignore = "needs perf"]
fn both_tools_see_every_sample() {
    for case in [Variety::Sources, Variety::Everything].into_iter().flat_map(recordings::all) {
        let listed = case.perf("script --itrace=i1i -F tid").lines().count();
        let info: serde_json::Value = serde_json::from_str(&case.hitm("info --json")).unwrap();
        case.assert_same(&listed.to_string(), &info["samples"].to_string());
        assert_eq!(listed, SAMPLES);
    }
}
