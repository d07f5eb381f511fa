//! How each family of cores reports what served an access.

use super::events::*;
use crate::{Source, midr};

/// The data-source payload that the core `midr` writes for `source`.
pub(super) fn payload(source: Source, midr: u64) -> Option<u16> {
    let (common, ampere, hisilicon) = match source {
        Source::Absent => return None,
        Source::Spe(raw) => return Some(raw),
        Source::DataSrc(_) => panic!("an SPE record cannot hold a perf_mem_data_src"),
        Source::L1 => (0x0, 8, 18),
        Source::L2 => (0x8, 9, 16),
        Source::PeerCore => (0x9, 0, 0),
        Source::LocalCluster => (0xa, 0, 0),
        Source::SystemCache => (0xb, 3, 2),
        Source::PeerCluster => (0xc, 0, 4),
        Source::OtherSocket => (0xd, 5, 6),
        Source::Dram => (0xe, 7, 8),
        Source::RemoteDram => (0xd, 7, 9),
    };
    Some(match midr & WITHOUT_REVISION {
        midr::AMPERE_ONE => ampere,
        midr::HISILICON_HIP12 => hisilicon,
        _ => common,
    })
}

const WITHOUT_REVISION: u64 = 0xff0f_fff0;

/// The events of a retired access that `source` served.
pub(super) fn events(source: Source) -> u64 {
    let misses = match source {
        Source::Absent | Source::L1 | Source::Spe(_) | Source::DataSrc(_) => 0,
        Source::L2 | Source::PeerCore | Source::LocalCluster => L1D_REFILL,
        Source::SystemCache | Source::PeerCluster => L1D_REFILL | LLC_ACCESS,
        Source::Dram => L1D_REFILL | LLC_ACCESS | LLC_MISS,
        Source::OtherSocket | Source::RemoteDram => {
            L1D_REFILL | LLC_ACCESS | LLC_MISS | REMOTE_ACCESS
        }
    };
    RETIRED | L1D_ACCESS | TLB_ACCESS | misses
}
