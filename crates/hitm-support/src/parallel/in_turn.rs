//! Output that is made in parallel, and written in order.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Condvar, Mutex};
use std::thread;

use crate::budget::{self, per_thread};

/// Writes and empties a part's output so far, which waits for the part's turn.
pub type Flush<'a, U = u8> = &'a mut dyn FnMut(&mut Vec<U>);

/// Formats some parts on all threads of the current rayon pool, and gives their text to `write` in
/// order. The first error or panic ends both.
pub fn format_in_turn<T, E: Send>(
    parts: impl IntoIterator<Item = T, IntoIter: Send>,
    format: impl Fn(T, &mut Vec<u8>) + Sync,
    write: impl FnMut(&[u8]) -> Result<(), E> + Send,
) -> Result<(), E> {
    let format = |part, text: &mut _, _: Flush| {
        format(part, text);
        Ok(())
    };
    format_long_in_turn(parts, format, write)
}

/// The same for parts that can fail, or whose text can be too long to hold. A flush leaves
/// a short text alone.
pub fn format_long_in_turn<T, E: Send>(
    parts: impl IntoIterator<Item = T, IntoIter: Send>,
    format: impl Fn(T, &mut Vec<u8>, Flush) -> Result<(), E> + Sync,
    write: impl FnMut(&[u8]) -> Result<(), E> + Send,
) -> Result<(), E> {
    let longest = per_thread(budget::TEXT);
    let format = |part, text: &mut _, flush: Flush| {
        format(part, text, &mut |text| {
            if text.len() > longest {
                flush(text);
            }
        })
    };
    make_in_turn(parts, usize::MAX, || &format, write)
}

/// The same for any output, on at most `threads` threads, each of which has a maker of its own.
pub fn make_in_turn<T, U, E: Send, M: FnMut(T, &mut Vec<U>, Flush<U>) -> Result<(), E>>(
    parts: impl IntoIterator<Item = T, IntoIter: Send>,
    threads: usize,
    new_maker: impl Fn() -> M + Sync,
    write: impl FnMut(&[U]) -> Result<(), E> + Send,
) -> Result<(), E> {
    let parts = Mutex::new(parts.into_iter().enumerate());
    let next = || parts.lock().ok()?.next();
    // The part whose turn it is, the writer, and the outcome so far. A panic is caught, since the
    // other threads would wait for its part's turn for ever.
    let turn = Mutex::new((0, write, Ok(Ok(()))));
    // No more parts are open than there are threads, so each has a signal to itself.
    let signals = Vec::from_iter((0..rayon::current_num_threads()).map(|_| Condvar::new()));
    let signal = |number: usize| &signals[number % signals.len()];
    // Returns with the turn still held.
    let write_part = |number, made: thread::Result<Result<(), E>>, output: &mut Vec<U>| {
        let held = turn.lock().expect("no holder panics");
        let mut held =
            signal(number).wait_while(held, |it| it.0 != number).expect("no holder panics");
        let (_, write, outcome) = &mut *held;
        if matches!(outcome, Ok(Ok(()))) {
            *outcome = match made {
                Ok(Ok(())) => catch_unwind(AssertUnwindSafe(|| write(output))),
                failure => failure,
            };
        }
        output.clear();
        held
    };
    rayon::broadcast(|thread| {
        if thread.index() >= threads {
            return;
        }
        let (mut make, mut output) = (new_maker(), Vec::new());
        while let Some((number, part)) = next() {
            let flush = &mut |output: &mut Vec<U>| drop(write_part(number, Ok(Ok(())), output));
            let made = catch_unwind(AssertUnwindSafe(|| make(part, &mut output, flush)));
            let (due, _, outcome) = &mut *write_part(number, made, &mut output);
            *due += 1;
            signal(*due).notify_all();
            if !matches!(outcome, Ok(Ok(()))) {
                return;
            }
        }
    });
    let (.., outcome) = turn.into_inner().expect("no holder panics");
    outcome.unwrap_or_else(|panic| resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_panic_in_one_thread_ends_them_all() {
        for (bad_part, bad_text) in [(7, 255), (255, 7)] {
            let (ended, end) = mpsc::channel();
            thread::spawn(move || {
                let pool = rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap();
                let format = |part: u8, text: &mut Vec<u8>| {
                    if part == bad_part { panic!("task 7") } else { text.push(part) }
                };
                let write = |text: &[u8]| {
                    if text == [bad_text] { panic!("task 7") } else { Ok::<_, ()>(()) }
                };
                let run = || pool.install(|| format_in_turn(0..200, format, write));
                ended.send(catch_unwind(AssertUnwindSafe(run)))
            });
            let panic = end.recv_timeout(Duration::from_secs(60)).unwrap().unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&"task 7"));
        }
    }

    #[test]
    fn a_long_text_is_written_in_pieces_and_in_order() {
        let (pool, mut pieces) =
            (rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap(), Vec::new());
        let format = |part: u8, text: &mut Vec<u8>, flush: Flush| {
            for _ in 0..3 {
                text.extend_from_slice(&vec![part; budget::TEXT / 5]);
                flush(text);
            }
            Ok::<_, ()>(())
        };
        let write = |text: &[u8]| {
            pieces.push((text[0], text.len() / (budget::TEXT / 5)));
            Ok(())
        };
        pool.install(|| format_long_in_turn(0..6, format, write)).unwrap();
        assert_eq!(pieces, Vec::from_iter((0..6).flat_map(|part| [(part, 2), (part, 1)])));
    }

    #[test]
    fn results_are_used_in_order_up_to_the_first_error() {
        let (pool, mut used) =
            (rayon::ThreadPoolBuilder::new().num_threads(4).build().unwrap(), Vec::new());
        let write = |text: &[u8]| {
            used.push(text[0]);
            if text[0] < 150 { Ok(()) } else { Err(text[0]) }
        };
        let outcome = pool.install(|| format_in_turn(0..200, |part, text| text.push(part), write));
        assert_eq!((outcome, used), (Err(150), Vec::from_iter(0..=150)));
    }
}
