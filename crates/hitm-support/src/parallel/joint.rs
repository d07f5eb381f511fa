//! A result that parallel tasks may need, and that is itself worked out in parallel.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock, RwLock};

use rayon::prelude::*;

/// Like a `OnceLock`, but whoever asks joins in the work.
///
/// A `OnceLock` cannot hold parallel work: while its thread waits for that, it may take up another
/// task that waits for the lock.
#[derive(Default)]
pub struct Joint<T> {
    next: AtomicUsize,
    /// Is held for reading by whoever may have a step open.
    working: RwLock<()>,
    so_far: Mutex<T>,
    done: OnceLock<T>,
}

impl<T: Default + Send + Sync> Joint<T> {
    /// Takes each of `steps` steps once, adds up their results in any order, and finishes the sum.
    ///
    /// All callers must give the same work, and that must not use the thread pool.
    pub fn get<P>(
        &self,
        steps: usize,
        step: impl Fn(usize) -> P + Sync,
        add: impl Fn(&mut T, P) + Sync,
        finish: impl FnOnce(&mut T),
    ) -> &T {
        if let Some(done) = self.done.get() {
            return done;
        }
        (0..rayon::current_num_threads()).into_par_iter().for_each(|_| {
            let _working = self.working.read();
            let numbers = std::iter::repeat_with(|| self.next.fetch_add(1, Relaxed));
            for number in numbers.take_while(|&number| number < steps) {
                let part = step(number);
                add(&mut self.so_far.lock().expect("no holder panics"), part);
            }
        });
        drop(self.working.write());
        self.done.get_or_init(|| {
            let mut sum = std::mem::take(&mut *self.so_far.lock().expect("no holder panics"));
            finish(&mut sum);
            sum
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tasks_that_ask_at_once_all_get_each_step_once() {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
        for _ in 0..20 {
            let joint = Joint::<Vec<usize>>::default();
            let step = |number| {
                std::thread::yield_now();
                number
            };
            let ask = |_| joint.get(50, step, Vec::push, |all| all.sort()).clone();
            let answers: Vec<_> = pool.install(|| (0..16).into_par_iter().map(ask).collect());
            assert_eq!(answers, vec![Vec::from_iter(0..50); 16]);
        }
    }
}
