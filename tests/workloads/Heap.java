import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** Fills the heap with objects of its own classes, in known numbers. */
public class Heap {
    static class Node {
        Node next;
        int number;
    }

    static class Base {
        int shadowed = 1;
    }

    static class Values extends Base {
        static final long CONSTANT = System.nanoTime() == 0 ? 0 : 1L << 40;
        int shadowed = 2;
        boolean yes = true;
        byte small = -3;
        char letter = '\u00e9';
        short medium = -300;
        long large = Long.MIN_VALUE + 5;
        float single = 1.5f;
        double real = -0.25;
        String latin = new String("caf\u00e9");
        String wide = new String("\u65e5\u672c \ud83d\ude00");
        int[] numbers = {1, -2, 3};
        Object nothing;
        Values self = this;
    }

    static class Leaf {}

    static class Garbage {}

    static class Softly {}

    static class OnStack {}

    static class InCompiledFrame {}

    static class Recent {
        final int index = recent.size();
    }

    /** Loaded by a loader of its own, which is then dropped. */
    public static class Passing {
        long a, b, c;
    }

    static Values values = new Values();
    static Node chain;
    static Leaf[] humongous = new Leaf[700_000];
    static SoftReference<Softly> soft;
    static List<Object> recent = new ArrayList<>();
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        int count = args.length > 0 ? Integer.parseInt(args[0]) : 50_000;
        Node[] heads = new Node[1000];
        for (int i = 0; i < count; i++) {
            Node node = new Node();
            node.number = i;
            node.next = heads[i % heads.length];
            heads[i % heads.length] = node;
        }
        sink = heads;
        keep = heads;
        chain = heads[0];
        for (int i = 0; i < 1000; i++) {
            humongous[i * 700] = new Leaf();
        }
        System.setProperty("heap.test", "a=b \u00e9");
        holdInFrames();
        Workload.serve(Heap::obey);
    }

    static Object keep;

    static void obey(String[] words) throws Exception {
        switch (words[0]) {
            case "gc":
                System.gc();
                break;
            case "garbage":
                for (int i = 0; i < 5000; i++) {
                    sink = new Garbage();
                    recent.add(new Recent());
                }
                sink = null;
                soft = new SoftReference<>(new Softly());
                break;
            case "young":
                for (int i = 0; i < 100_000; i++) {
                    sink = new byte[1000];
                }
                break;
            case "unload":
                unload();
                break;
            case "virtual":
                virtual();
                break;
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    static void holdInFrames() throws InterruptedException {
        CountDownLatch parked = new CountDownLatch(1);
        Thread thread = new Thread(() -> {
            for (int i = 0; i < 200_000; i++) {
                hold(new Leaf[0], null);
            }
            Object local = new OnStack();
            hold(new InCompiledFrame(), parked);
            sink = local;
        }, "holder");
        thread.setDaemon(true);
        thread.start();
        parked.await();
    }

    static void hold(Object object, CountDownLatch parked) {
        if (parked != null) {
            parked.countDown();
            while (keep != null) {
                LockSupport.park();
            }
        }
        sink = object;
    }

    /** Leaves dead objects of an unloaded class between live ones in the old generation. */
    static void unload() throws Exception {
        java.net.URL[] path = {Heap.class.getProtectionDomain().getCodeSource().getLocation()};
        ClassLoader loader = new java.net.URLClassLoader(path, null);
        Class<?> passing = loader.loadClass(Heap.class.getName() + "$Passing");
        Object[] mixed = new Object[20_000];
        for (int i = 0; i < mixed.length; i++) {
            mixed[i] = i % 20 == 0 ? passing.getConstructor().newInstance() : new Recent();
        }
        recent.add(mixed);
        for (int i = 0; i < 20; i++) {
            System.gc();
        }
        for (int i = 0; i < mixed.length; i += 20) {
            mixed[i] = null;
        }
        WeakReference<Object> gone = new WeakReference<>(loader);
        loader = null;
        passing = null;
        for (int i = 0; i < 20 && gone.get() != null; i++) {
            System.gc();
        }
        Workload.fact("unloaded", gone.get() == null);
    }

    static void virtual() throws Exception {
        CountDownLatch parked = new CountDownLatch(100);
        for (int i = 0; i < 100; i++) {
            Runnable task = () -> hold(new OnStack(), parked);
            recent.add(Thread.class.getMethod("startVirtualThread", Runnable.class).invoke(null, task));
        }
        parked.await();
        Thread.sleep(200);
    }
}
