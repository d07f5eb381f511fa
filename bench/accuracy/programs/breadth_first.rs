//! A search of a graph, level by level. Threads claim vertices by their bits in one set.

mod requests;

use requests::{Requests, WORKERS};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread;

const VERTICES: u64 = 1 << 14;
const EDGES: usize = 6;

fn expand(worker: usize, frontier: &[u64], seen: &[AtomicU64]) -> Vec<u64> {
    let (mut requests, mut next) = (Requests::for_worker(worker), Vec::new());
    for vertex in frontier {
        for _ in 0..EDGES {
            let neighbour = (requests.parse(12) ^ vertex) % VERTICES;
            let (word, bit) = (&seen[neighbour as usize / 64], 1 << (neighbour % 64));
            if word.load(Relaxed) & bit == 0 && word.fetch_or(bit, Relaxed) & bit == 0 {
                next.push(neighbour);
            }
        }
    }
    next
}

fn main() {
    let seen = &Vec::from_iter((0..VERTICES / 64).map(|_| AtomicU64::new(0)));
    let mut frontier = Vec::from_iter(0..512);
    for level in 0..4 {
        frontier = thread::scope(|scope| {
            let parts = frontier.chunks(frontier.len().div_ceil(WORKERS).max(1)).enumerate();
            let start = |(at, part)| scope.spawn(move || expand(level * WORKERS + at, part, seen));
            let workers = Vec::from_iter(parts.map(start));
            workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
        });
    }
    println!("{}", frontier.len());
}
