/** Does nothing until it is told to. */
public class Idle {
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        Workload.serve(words -> {
            switch (words[0]) {
                case "gc":
                    System.gc();
                    break;
                case "segv":
                    Workload.unsafe().putLong(8, 1);
                    break;
                case "churn":
                    churn();
                    break;
                default:
                    break;
            }
        });
    }

    /** Keeps starting threads, and has them take the SIGSEGV and SIGFPE that HotSpot handles. */
    private static void churn() {
        new Thread(() -> {
            while (true) {
                Thread worker = new Thread(Idle::fault);
                worker.start();
                try {
                    worker.join();
                } catch (InterruptedException e) {
                    return;
                }
            }
        }).start();
    }

    private static void fault() {
        for (int i = 0; i < 100; i++) {
            try {
                int[] maybe = i % 2 == 0 ? null : new int[0];
                sink = new byte[1000 + i / maybe.length];
            } catch (NullPointerException | ArithmeticException e) {
                sink = e;
            }
        }
    }
}
