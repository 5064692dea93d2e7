import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Takes native memory in known amounts. */
public class Native {
    public static void main(String[] args) throws Exception {
        Workload.unsafe().allocateMemory(1);
        Workload.serve(words -> {
            int count = Integer.parseInt(words[1]);
            int size = Integer.parseInt(words[2]);
            for (int i = 0; i < count; i++) {
                if (words[0].equals("malloc")) {
                    Workload.unsafe().allocateMemory(size);
                } else if (words[0].equals("threads")) {
                    parkAtDepth(size);
                }
            }
        });
    }

    private static void parkAtDepth(int depth) throws InterruptedException {
        CountDownLatch deep = new CountDownLatch(1);
        Thread thread = new Thread(() -> descend(depth, deep));
        thread.setDaemon(true);
        thread.start();
        deep.await();
    }

    private static long descend(int depth, CountDownLatch deep) {
        if (depth > 0) {
            return descend(depth - 1, deep) + 1;
        }
        deep.countDown();
        while (true) {
            LockSupport.park();
        }
    }
}
