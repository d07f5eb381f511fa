//! One thread counts what comes in and another what goes out, beside a length that all read.

mod requests;

use requests::{Requests, WORKERS};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

#[derive(Debug, Default)]
#[repr(align(32))]
struct Traffic {
    length: AtomicU64,
    incoming: AtomicU64,
    outgoing: AtomicU64,
}

impl Traffic {
    fn new(length: u64) -> Self {
        Self { length: length.into(), incoming: 0.into(), outgoing: 0.into() }
    }

    #[inline(never)]
    fn serve(&self, worker: usize) {
        let mut requests = Requests::for_worker(worker);
        for _ in 0..6_000 {
            let bytes = requests.parse(self.length.load(Relaxed)) % 1500;
            match worker {
                0 => self.incoming.fetch_add(bytes, Relaxed),
                1 => self.outgoing.fetch_add(bytes, Relaxed),
                _ => 0,
            };
        }
    }
}

fn main() {
    let traffic = &*Box::new(Traffic::new(16));
    thread::scope(|scope| {
        for worker in 0..WORKERS {
            scope.spawn(move || traffic.serve(worker));
        }
    });
    let Traffic { length, incoming, outgoing } = traffic;
    println!("{traffic:?} {length:?} {incoming:?} {outgoing:?}");
}
