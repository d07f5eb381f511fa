use std::hint::black_box;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU64};

#[derive(Default)]
pub struct Stats {
    jobs: AtomicU64,
    bytes: AtomicU64,
}

pub struct Pool {
    stats: Vec<Stats>,
    counts: Vec<u64>,
    flags: Box<[AtomicU8]>,
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn element(pool: &Pool, index: usize) {
    pool.stats[index].bytes.store(1, Relaxed);
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn first(pool: &Pool) {
    pool.stats[0].jobs.store(1, Relaxed);
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn scalars(pool: &mut Pool, index: usize) {
    pool.counts[index] += 1;
    pool.flags[index].store(1, Relaxed);
}

#[unsafe(no_mangle)]
#[inline(never)]
pub fn slice(cards: &[AtomicU8], index: usize) {
    cards[index].store(1, Relaxed);
}

fn main() {
    let pool = Pool { stats: vec![Stats::default()], counts: vec![0], flags: Box::default() };
    let mut pool = black_box(pool);
    element(&pool, black_box(0));
    first(&pool);
    scalars(&mut pool, black_box(0));
    slice(&pool.flags, black_box(0));
    let (marks, index) = (black_box(vec![AtomicU64::new(0)]), black_box(0));
    let clear = || marks[index].store(0, Relaxed);
    black_box(&clear as &dyn Fn())();
    std::thread::scope(|scope| {
        scope.spawn(|| marks[index].store(1, Relaxed));
    });
}
