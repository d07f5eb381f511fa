import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Two threads share data in the way that the first argument names, for as many milliseconds as the
 * second says. A comment with that name marks each line that a report must show.
 */
public final class Sharing {
    private static final int ROUNDS = 2_000;

    static class Base {
        volatile long opened;
        List<String> history;
    }

    static final class Connection extends Base {
        volatile long closed;
    }

    static final class Padded {
        volatile long first;
        long a, b, c, d, e, f, g, h;
        volatile long second;
    }

    static final class Totals {
        static volatile int hits;
        static volatile int misses;

        private Totals() {}
    }

    static final class Account {
        long balance;
    }

    /** Keeps garbage from being optimised away. */
    static volatile Object sink;

    private Sharing() {}

    static void open(Connection connection) {
        for (int i = 0; i < ROUNDS; i++) {
            connection.opened++; // fields, moving
        }
    }

    static void close(Connection connection) {
        for (int i = 0; i < ROUNDS; i++) {
            connection.closed++; // fields, moving
        }
    }

    static void pad(Padded padded, boolean isFirst) {
        for (int i = 0; i < ROUNDS; i++) {
            if (isFirst) {
                padded.first++;
            } else {
                padded.second++;
            }
        }
    }

    static void hit() {
        for (int i = 0; i < ROUNDS; i++) {
            Totals.hits++; // statics
        }
    }

    static void miss() {
        for (int i = 0; i < ROUNDS; i++) {
            Totals.misses++; // statics
        }
    }

    static void count(AtomicLongArray counts, int slot) {
        for (int i = 0; i < ROUNDS; i++) {
            counts.incrementAndGet(slot); // array, large-array
        }
    }

    static void number(AtomicLong next) {
        for (int i = 0; i < ROUNDS; i++) {
            next.incrementAndGet(); // atomic
        }
    }

    static void deposit(Account account) {
        for (int i = 0; i < ROUNDS; i++) {
            synchronized (account) { // synchronized
                account.balance++; // synchronized
            } // synchronized
        }
    }

    static void deposit(Account account, ReentrantLock lock) {
        for (int i = 0; i < ROUNDS; i++) {
            while (!lock.tryLock()) { // lock
                Thread.onSpinWait();
            }
            account.balance++; // lock
            lock.unlock(); // lock
        }
    }

    /** Three neighbours, of which two are on one line wherever they start. */
    static List<Runnable> counting(int length, int slot) {
        AtomicLongArray counts = new AtomicLongArray(length);
        Runnable outer = () -> {
            count(counts, slot - 1);
            count(counts, slot + 1);
        };
        return List.of(() -> count(counts, slot), outer);
    }

    static List<Runnable> work(String kind) {
        Connection connection = new Connection();
        Padded padded = new Padded();
        AtomicLong next = new AtomicLong();
        Account account = new Account();
        ReentrantLock lock = new ReentrantLock();
        Runnable litter = () -> {
            close(connection);
            sink = new byte[16 << 10];
        };
        return switch (kind) {
            case "fields" -> List.of(() -> open(connection), () -> close(connection));
            case "moving" -> List.of(() -> open(connection), litter);
            case "padded" -> List.of(() -> pad(padded, true), () -> pad(padded, false));
            case "statics" -> List.of(Sharing::hit, Sharing::miss);
            case "array" -> counting(64, 40);
            case "large-array" -> counting(4 << 20, 3_000_000);
            case "atomic" -> List.of(() -> number(next), () -> number(next));
            case "synchronized" -> List.of(() -> deposit(account), () -> deposit(account));
            case "lock" -> List.of(() -> deposit(account, lock), () -> deposit(account, lock));
            default -> throw new IllegalArgumentException(kind);
        };
    }

    public static void main(String[] args) throws InterruptedException {
        long end = System.nanoTime() + Long.parseLong(args[1]) * 1_000_000;
        List<Thread> threads = new ArrayList<>();
        for (Runnable round : work(args[0])) {
            threads.add(new Thread(() -> {
                while (System.nanoTime() < end) {
                    round.run();
                }
            }));
        }
        threads.forEach(Thread::start);
        System.out.println("started");
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
