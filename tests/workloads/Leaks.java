import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.lang.reflect.Field;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;

/** Objects whose retained sizes are known, and leaks that a command stages. */
public class Leaks {
    static class Cell {
        Object first, second;

        Cell(Object first, Object second) {
            this.first = first;
            this.second = second;
        }
    }

    static class Diamond extends Cell {
        Diamond(Object shared) {
            super(new Cell(shared, null), new Cell(shared, null));
        }
    }

    static class Link {
        Link next;
    }

    static class Ring extends Link {}

    static class Shared {}

    static class Weakly {}

    static class Softly {}

    static class OnlyInCode {}

    static class Local {
        long[] values = new long[20000];
    }

    /** Defined a second time, by a loader that only two of its instances keep alive. */
    public static class Plugin {
        static long[] table = new long[5000];
    }

    static class PluginLoader extends ClassLoader {
        Class<?> define() throws Exception {
            byte[] bytes = new byte[4096];
            int length = Leaks.class.getResourceAsStream("Leaks$Plugin.class").read(bytes);
            return defineClass("Leaks$Plugin", bytes, 0, length);
        }
    }

    static class Constant {
        static final Object VALUE = new OnlyInCode();

        static Object get() {
            return VALUE;
        }
    }

    static class Cart {
        byte[] lines = new byte[1000];
    }

    static class Session {
        byte[] state = new byte[2000];
    }

    static class Entity {
        String name;
        Entity manager, partner;
        long created;
    }

    static Object diamond, ring, left, right, weak, soft, plugins, sink, alternating;
    static Map<Integer, Cart> carts;
    static List<Session> sessions;
    static Map<Session, Boolean> expiries;
    static Link chain;
    static List<Link> queue;
    static Map<Long, Entity> entities;
    static SoftReference<List<Cart>> cache;
    static final ThreadLocal<List<Cart>> PER_THREAD = new ThreadLocal<>();
    static CountDownLatch release = new CountDownLatch(1);
    static final List<Thread> THREADS = new ArrayList<>();

    static void shapes() throws Exception {
        diamond = new Diamond(new long[1000]);
        Link first = new Ring(), last = first;
        for (int i = 1; i < 1000; i++) {
            last = last.next = new Link();
        }
        last.next = first;
        ring = first;
        Object shared = new Shared(), weakly = new Weakly();
        left = new Cell(shared, weakly);
        right = new Object[] {null, shared, null, shared};
        weak = new WeakReference<>(weakly);
        Class<?> plugin = new PluginLoader().define();
        plugins = new Cell(plugin.getConstructor().newInstance(), plugin.getConstructor().newInstance());
        CountDownLatch ready = new CountDownLatch(1);
        Thread keeper = new Thread(() -> hold(new Local(), ready, new CountDownLatch(1)), "keeper");
        keeper.setDaemon(true);
        keeper.start();
        ready.await();
    }

    static void hold(Object held, CountDownLatch ready, CountDownLatch until) {
        ready.countDown();
        try {
            until.await();
        } catch (InterruptedException e) {
            sink = held;
        }
    }

    static void start(String name, java.util.function.Supplier<Object> make) throws Exception {
        CountDownLatch ready = new CountDownLatch(1), until = release;
        Thread thread = new Thread(() -> hold(make.get(), ready, until), name);
        THREADS.add(thread);
        thread.start();
        ready.await();
    }

    static List<Cart> someCarts(int count) {
        List<Cart> list = new ArrayList<>();
        while (list.size() < count) {
            list.add(new Cart());
        }
        return list;
    }

    /** Needs -Xbatch. The compiler folds the field, which is then cleared behind its back. */
    static void leaveInCode() throws Exception {
        for (int i = 0; i < 20000; i++) {
            sink = Constant.get();
        }
        sink = null;
        Field field = Constant.class.getDeclaredField("VALUE");
        sun.misc.Unsafe unsafe = Workload.unsafe();
        unsafe.putObject(unsafe.staticFieldBase(field), unsafe.staticFieldOffset(field), null);
    }

    /** Five objects for each: a node, a key, the entity, a string and its bytes. */
    static void entities(int count, int padding) {
        String text = new String(new char[padding]).replace('\0', '.');
        Random random = new Random(1);
        entities = new HashMap<>();
        Entity[] all = new Entity[count];
        for (int i = 0; i < count; i++) {
            all[i] = new Entity();
            all[i].name = "entity-" + i + text;
            entities.put((long) i, all[i]);
        }
        for (Entity each : all) {
            each.manager = all[random.nextInt(count)];
            each.partner = all[random.nextInt(count)];
        }
    }

    static void clear() throws Exception {
        carts = null;
        sessions = null;
        expiries = null;
        chain = null;
        alternating = null;
        queue = null;
        entities = null;
        cache = null;
        release.countDown();
        for (Thread thread : THREADS) {
            thread.join();
        }
        THREADS.clear();
        release = new CountDownLatch(1);
    }

    static void stage(String what, int count) throws Exception {
        switch (what) {
            case "carts":
                carts = new HashMap<>();
                for (int i = 0; i < count; i++) {
                    carts.put(i, new Cart());
                }
                break;
            case "sessions": // each has two holders, so neither retains it
                sessions = new ArrayList<>();
                expiries = new ConcurrentHashMap<>();
                for (int i = 0; i < count; i++) {
                    sessions.add(new Session());
                    expiries.put(sessions.get(i), true);
                }
                break;
            case "local":
                start("importer", () -> someCarts(count));
                break;
            case "thread-locals":
                for (int i = 0; i < 40; i++) {
                    start(
                            "worker-" + i,
                            () -> {
                                PER_THREAD.set(someCarts(count / 40));
                                return null;
                            });
                }
                break;
            case "soft":
                cache = new SoftReference<>(someCarts(count));
                break;
            case "chain":
                for (int i = 0; i < count; i++) {
                    Link link = new Link();
                    link.next = chain;
                    chain = link;
                }
                break;
            case "alternating":
                for (int i = 0; i < count; i++) {
                    alternating = new Cell(new Object[] {alternating}, null);
                }
                break;
            case "queue":
                queue = new LinkedList<>();
                for (int i = 0; i < count; i++) {
                    queue.add(new Link());
                }
                break;
            case "entities":
                entities(count, 0);
                break;
            case "documents":
                entities(count, 500);
                break;
            case "softly": // apart, since Shenandoah clears it in any System.gc()
                soft = new SoftReference<>(new Softly());
                break;
            case "code":
                leaveInCode();
                break;
            case "gc":
                System.gc();
                break;
            case "clear":
                clear();
                break;
            default:
                throw new IllegalArgumentException(what);
        }
    }

    public static void main(String[] args) throws Exception {
        shapes();
        Workload.serve(words -> stage(words[0], words.length > 1 ? Integer.parseInt(words[1]) : 0));
    }
}
