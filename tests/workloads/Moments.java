import java.util.ArrayList;
import java.util.List;

/** A JVM whose state shows at which moment it was read. */
public class Moments {
    static final class Link {
        Link next;
    }

    static final class Left {}

    static final class Right {}

    static Link chain;
    /** While `run` goes on, there are as many of the second as of the first, or one fewer. */
    static volatile Object[] lefts = {}, rights = {};

    static final List<byte[]> ballast = new ArrayList<>();
    static volatile Object garbage;

    static Object[] longer(Object[] array, Object element) {
        Object[] copy = java.util.Arrays.copyOf(array, array.length % 500 + 1);
        copy[copy.length - 1] = element;
        return copy;
    }

    static void pair() {
        for (long turn = 0; ; turn++) {
            lefts = longer(lefts, new Left());
            rights = longer(rights, new Right());
            synchronized (rights) {
                garbage = String.format("%d %s", turn, new java.util.Date());
            }
            java.util.concurrent.locks.LockSupport.parkNanos(20000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Workload.serve(words -> {
            int count = words.length > 1 ? Integer.parseInt(words[1]) : 0;
            switch (words[0]) {
                case "chain":
                    for (int i = 0; i < count; i++) {
                        Link link = new Link();
                        link.next = chain;
                        chain = link;
                    }
                    break;
                case "ballast":
                    for (int i = 0; i < count * 16; i++) {
                        ballast.add(new byte[64 << 10]);
                    }
                    break;
                case "drop":
                    ballast.clear();
                    break;
                case "native":
                    long size = (long) count << 20, start = Workload.unsafe().allocateMemory(size);
                    Workload.unsafe().setMemory(start, size, (byte) 0x5a);
                    Workload.fact("middle", start + size / 2);
                    break;
                case "run":
                    Thread thread = new Thread(Moments::pair, "pairing");
                    thread.setDaemon(true);
                    thread.start();
                    break;
                case "gc":
                    System.gc();
                    break;
                default:
                    throw new IllegalArgumentException(words[0]);
            }
        });
    }
}
