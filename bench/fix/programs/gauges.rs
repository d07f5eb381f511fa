//! Three threads each raise a static of their own.

mod requests;

use requests::{Requests, WORKERS};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

static PARSED: AtomicU64 = AtomicU64::new(0);
static STORED: AtomicU64 = AtomicU64::new(0);
static LOGGED: AtomicU64 = AtomicU64::new(0);

fn main() {
    thread::scope(|scope| {
        for worker in 0..WORKERS.min(3) {
            scope.spawn(move || {
                let mut requests = Requests::for_worker(worker);
                for _ in 0..12_000 {
                    let bytes = requests.parse(16) % 1500;
                    match worker {
                        0 => PARSED.fetch_add(bytes, Relaxed),
                        1 => STORED.fetch_add(bytes, Relaxed),
                        _ => LOGGED.fetch_add(bytes, Relaxed),
                    };
                }
            });
        }
    });
    println!("{} {} {}", PARSED.load(Relaxed), STORED.load(Relaxed), LOGGED.load(Relaxed));
}
