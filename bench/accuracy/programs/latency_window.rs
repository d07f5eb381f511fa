//! Every request adds its latency to one window, whose sums lie behind its `Mutex` and its buckets.

mod requests;

use requests::{Requests, WORKERS};
use std::sync::{Arc, Mutex};
use std::thread;

#[derive(Default)]
struct Window {
    buckets: [u64; 12],
    count: u64,
    sum: u64,
    longest: u64,
}

fn serve(worker: usize, window: &Mutex<Window>) {
    let mut requests = Requests::for_worker(worker);
    for _ in 0..3000 {
        let latency = requests.parse(200) % 2048 + 1;
        let mut window = window.lock().unwrap();
        window.buckets[latency.ilog2() as usize] += 1;
        window.count += 1;
        window.sum += latency;
        window.longest = window.longest.max(latency);
    }
}

fn main() {
    let window = Arc::new(Mutex::new(Window::default()));
    let start = |worker| {
        let window = Arc::clone(&window);
        thread::spawn(move || serve(worker, &window))
    };
    for worker in Vec::from_iter((0..WORKERS).map(start)) {
        worker.join().unwrap();
    }
    println!("{}", window.lock().unwrap().sum);
}
