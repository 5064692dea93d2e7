import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/**
 * Threads that stand still in every way there is. Run it with -Xbatch and with `gate` kept from
 * being inlined, so that the hot ones stop in compiled code. An argument adds that many sleepers.
 */
public class Parked {
    interface Task {
        void run() throws Throwable;
    }

    static final class Token {}

    static final class Point {
        int x;
    }

    static class Base {
        int value() {
            return 1;
        }
    }

    static final class Late extends Base {
        @Override
        int value() {
            return 2;
        }
    }

    static final class First {
        static {
            meet(initializing);
            new Second();
        }
    }

    static final class Second {
        static {
            meet(initializing);
            new First();
        }
    }

    static final int WARM = 30_000;
    static final CountDownLatch initializing = new CountDownLatch(2);
    static final List<Thread> threads = new ArrayList<>();
    static volatile Object sink;

    static void gate(boolean stop) {
        while (stop) {
            LockSupport.park();
        }
    }

    static int inner(Token held, boolean stop) {
        synchronized (held) {
            gate(stop);
            return 1;
        }
    }

    static int middle(Token held, boolean stop) {
        return inner(held, stop) + 1;
    }

    static int outer(Token held, boolean stop) {
        Point local = new Point();
        synchronized (local) {
            local.x = middle(held, stop);
        }
        return local.x;
    }

    static int speculating(Base base, boolean stop) {
        gate(stop);
        return base.value();
    }

    /** Everything is used after the call, so that compiled code has to keep it. */
    static double values(int number, long wide, double real, String text, boolean stop) {
        char letter = (char) ('a' + number % 26);
        float half = number / 2f;
        int[] array = new int[3];
        sink = array;
        Object nothing = null;
        gate(stop);
        sink = nothing;
        sink = array;
        return number + wide + real + text.length() + letter + half;
    }

    static double coldValues(int number, long wide, double real, String text, boolean stop) {
        char letter = (char) ('a' + number % 26);
        float half = number / 2f;
        int[] array = new int[3];
        Object nothing = null;
        gate(stop);
        return number;
    }

    static void recurse(int depth) {
        if (depth == 0) {
            gate(true);
        }
        recurse(depth - 1);
    }

    public static synchronized void classLocked() {
        gate(true);
    }

    static void meet(CountDownLatch both) {
        both.countDown();
        while (both.getCount() > 0) {
            Thread.yield();
        }
    }

    static Thread start(String name, Task task) {
        Thread thread = new Thread(() -> {
            try {
                task.run();
            } catch (Throwable e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.setDaemon(true);
        thread.start();
        threads.add(thread);
        return thread;
    }

    static void settle() throws InterruptedException {
        for (Thread thread : threads) {
            while (thread.getState() == Thread.State.RUNNABLE) {
                Thread.sleep(1);
            }
        }
        threads.clear();
    }

    static void hot(String name, java.util.function.Consumer<Boolean> call) throws Exception {
        start(name, () -> {
            for (int i = 0; i <= WARM; i++) {
                call.accept(i == WARM);
            }
        });
        settle();
    }

    static void monitors() throws Exception {
        Token owned = new Token();
        start("owner", () -> {
            synchronized (owned) {
                Thread.sleep(Long.MAX_VALUE);
            }
        });
        settle();
        for (String name : new String[] {"blocked-1", "blocked-2"}) {
            start(name, () -> {
                synchronized (owned) {
                    sink = owned;
                }
            });
        }
        Token signal = new Token();
        Token notified = new Token();
        for (Token token : new Token[] {signal, notified}) {
            start(token == signal ? "waiter" : "relocker", () -> {
                synchronized (token) {
                    token.wait(token == signal ? 0 : 1L << 40);
                }
            });
        }
        settle();
        start("notifier", () -> {
            synchronized (notified) {
                notified.notify();
                gate(true);
            }
        });
    }

    static void synchronizers() throws Exception {
        ReentrantLock lock = new ReentrantLock();
        start("lock-owner", () -> {
            lock.lock();
            new ReentrantReadWriteLock().writeLock().lock();
            gate(true);
        });
        settle();
        start("lock-waiter", lock::lock);
        start("latched", new CountDownLatch(1)::await);
    }

    static void deadlocks() {
        Token[] tokens = {new Token(), new Token()};
        ReentrantLock[] locks = {new ReentrantLock(), new ReentrantLock()};
        CountDownLatch monitorsTaken = new CountDownLatch(2);
        CountDownLatch locksTaken = new CountDownLatch(2);
        for (int i = 0; i < 2; i++) {
            int own = i;
            start("monitor-deadlock-" + i, () -> {
                synchronized (tokens[own]) {
                    meet(monitorsTaken);
                    synchronized (tokens[1 - own]) {
                        sink = tokens;
                    }
                }
            });
            start("lock-deadlock-" + i, () -> {
                locks[own].lock();
                meet(locksTaken);
                locks[1 - own].lock();
            });
        }
    }

    public static void main(String[] args) throws Exception {
        Token held = new Token();
        hot("inlined", stop -> outer(held, stop));
        Base base = new Base();
        hot("deoptimized", stop -> speculating(base, stop));
        Class.forName("Parked$Late");
        hot("values", stop -> values(stop ? 7 : 1, 1L << 40, 2.5, "seven", stop));
        start("cold-values", () -> coldValues(7, 1L << 40, 2.5, "seven", true));
        start("deep", () -> recurse(300));
        start("reflected", () -> Parked.class.getMethod("classLocked").invoke(null));
        MethodHandle handle = MethodHandles.lookup()
                .findStatic(Parked.class, "gate", MethodType.methodType(void.class, boolean.class));
        start("handle \"\u00e9\u4e16\"", () -> handle.invoke(true));
        monitors();
        synchronizers();
        deadlocks();
        for (int i = 0; i < (args.length > 0 ? Integer.parseInt(args[0]) : 0); i++) {
            start("sleeper-" + i, () -> Thread.sleep(Long.MAX_VALUE));
        }
        settle();
        Workload.serve(words -> {
            if (words[0].equals("initialize")) {
                start("initializer-0", First::new);
                start("initializer-1", Second::new);
                initializing.await();
            } else if (words[0].equals("gc")) {
                System.gc();
            } else if (words[0].equals("ballast")) {
                ballast = new byte[Integer.parseInt(words[1]) << 20];
                UNWANTED.lock();
            }
        });
    }

    static byte[] ballast;
    static final ReentrantLock UNWANTED = new ReentrantLock();
}
