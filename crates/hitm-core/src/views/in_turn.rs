//! Work that runs in parallel, with results that are used in order.

use std::sync::{Condvar, Mutex};

struct Turn<F, E> {
    /// The next task to start, and the next whose result is to be used.
    next: usize,
    due: usize,
    consume: F,
    outcome: Result<(), E>,
}

/// Runs `produce` for the tasks `0..count` on all threads of the current rayon pool, and `consume`
/// on each result in the order of the tasks. The first error ends both.
///
/// Each thread has one `B` for all its tasks, so that buffers are reused and few results wait.
pub fn in_turn<B: Default, E: Send>(
    count: usize,
    produce: impl Fn(usize, &mut B) -> Result<(), E> + Sync,
    consume: impl FnMut(&mut B) -> Result<(), E> + Send,
) -> Result<(), E> {
    let (turn, changed) =
        (Mutex::new(Turn { next: 0, due: 0, consume, outcome: Ok(()) }), Condvar::new());
    rayon::broadcast(|_| {
        let mut buffer = B::default();
        let mut held = turn.lock().expect("no holder panics");
        while held.next < count && held.outcome.is_ok() {
            let task = held.next;
            held.next += 1;
            drop(held);
            let produced = produce(task, &mut buffer);
            held = turn.lock().expect("no holder panics");
            held = changed.wait_while(held, |turn| turn.due != task).expect("no holder panics");
            if held.outcome.is_ok() {
                held.outcome = produced.and_then(|()| (held.consume)(&mut buffer));
            }
            held.due += 1;
            changed.notify_all();
        }
    });
    turn.into_inner().expect("no holder panics").outcome
}

#[cfg(test)]
mod tests {
    use super::in_turn;

    #[test]
    fn results_are_used_in_order_up_to_the_first_error() {
        let mut used = Vec::new();
        let produce = |task, result: &mut usize| {
            *result = task;
            if task < 700 { Ok(()) } else { Err(task) }
        };
        let outcome = in_turn(1000, produce, |result| {
            used.push(*result);
            Ok(())
        });
        assert_eq!((outcome, used), (Err(700), Vec::from_iter(0..700)));
    }
}
