import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;

/** Virtual threads, mounted and not. It needs JDK 21. An argument is the number of idle ones. */
public class Virtuals {
    static final class Token {}

    static final class Held {}

    /** A class initializer is called from native code, which pins on every release. */
    static final class Pinning {
        static {
            rest();
        }
    }

    static final List<Thread> threads = new ArrayList<>();
    static volatile Object sink;

    static void rest() {
        while (true) {
            LockSupport.park();
        }
    }

    static void descend(int depth, Runnable bottom) {
        Held held = new Held();
        if (depth == 0) {
            bottom.run();
        } else {
            descend(depth - 1, bottom);
        }
        sink = held;
    }

    static void start(String name, Runnable task) {
        threads.add(Thread.ofVirtual().name(name).start(task));
    }

    static void settle() throws InterruptedException {
        for (Thread thread : threads) {
            while (thread.getState() == Thread.State.RUNNABLE) {
                Thread.sleep(1);
            }
        }
        threads.clear();
    }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 20_000; i++) {
            descend(2, () -> {});
        }
        for (int i = 0; i < Integer.parseInt(args[0]); i++) {
            start("idle-" + i, () -> descend(2, Virtuals::rest));
        }
        start("timed", () -> LockSupport.parkNanos(Long.MAX_VALUE / 2));
        // After the yield, only its newest frames come back from the heap.
        start("pinned", () -> descend(30, () -> {
            Thread.yield();
            new Pinning();
        }));
        Token token = new Token();
        start("holder", () -> {
            synchronized (token) {
                rest();
            }
        });
        settle();
        start("blocked", () -> {
            synchronized (token) {
                sink = token;
            }
        });
        start("waiter", () -> {
            Token own = new Token();
            synchronized (own) {
                try {
                    own.wait();
                } catch (InterruptedException e) {
                    sink = e;
                }
            }
        });
        ReentrantLock[] locks = {new ReentrantLock(), new ReentrantLock()};
        CountDownLatch taken = new CountDownLatch(2);
        for (int i = 0; i < 2; i++) {
            int own = i;
            start("deadlock-" + i, () -> {
                locks[own].lock();
                taken.countDown();
                while (taken.getCount() > 0) {
                    Thread.yield();
                }
                locks[1 - own].lock();
            });
        }
        Thread ended = Thread.ofVirtual().name("ended").start(() -> {});
        ended.join();
        Thread unstarted = Thread.ofVirtual().name("unstarted").unstarted(() -> {});
        settle();
        Workload.serve(words -> {
            if (words[0].equals("ballast")) {
                ballast = new byte[Integer.parseInt(words[1]) << 20];
            } else {
                System.gc();
            }
        });
        sink = List.of(ended, unstarted);
    }

    static byte[] ballast;
}
