//! Each worker is lent one element of a `Vec` of generic accumulators.

mod requests;

use requests::{Requests, WORKERS};
use std::thread;

mod statistics {
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Mean<T> {
        pub sum: T,
        pub count: u32,
    }

    impl<T: std::ops::AddAssign> Mean<T> {
        #[inline(never)]
        pub fn add(&mut self, value: T) {
            self.sum += value;
            self.count += 1;
        }
    }
}

fn main() {
    let mut means = vec![statistics::Mean::<u64>::default(); WORKERS];
    thread::scope(|scope| {
        for (worker, mean) in means.iter_mut().enumerate() {
            scope.spawn(move || {
                let mut requests = Requests::for_worker(worker);
                for _ in 0..5_000 {
                    mean.add(requests.parse(16) % 1500);
                }
            });
        }
    });
    println!("{means:?}");
}
