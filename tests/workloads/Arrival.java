import java.io.DataInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.channels.Pipe;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** A little of everything, under names that would harm a terminal. */
public class Arrival {
    static final int MARKERS = 4321;
    static final int QUEUED = 37;
    static final String HOSTILE = "evil\u001b]0;x\u0007\u009b2J\u202e\ud800";

    static final class Marker {
        Marker next;
    }

    /** Defined again under a name of the same length. */
    public static final class Plain_________ {}

    static final ReferenceQueue<Object> queue = new ReferenceQueue<>();
    static final List<Object> kept = new ArrayList<>();
    static Marker markers;
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < MARKERS; i++) {
            Marker marker = new Marker();
            marker.next = markers;
            markers = marker;
        }
        for (int i = 0; i < QUEUED; i++) {
            new WeakReference<>(kept, queue).enqueue();
        }
        kept.add(ByteBuffer.allocateDirect(1 << 16));
        kept.add(hostileClass().getConstructor().newInstance());
        daemon(HOSTILE, () -> {
            synchronized (kept.get(1)) {
                while (true) {
                    LockSupport.park();
                }
            }
        });
        for (int i = 0; i < 20000; i++) {
            describe(i % 2 == 0 ? "" : markers);
        }
        System.gc();
        Workload.fact("markers", MARKERS);
        Workload.fact("queued", QUEUED);
        Workload.fact("object", addressOf(markers));
        Workload.serve(words -> {
            if (words[0].equals("signals")) {
                takeSignals();
                System.gc();
            } else if (words[0].equals("fill")) {
                for (int i = 0; i < Integer.parseInt(words[1]) * 16; i++) {
                    byte[] block = new byte[1 << 16];
                    java.util.Arrays.fill(block, (byte) 7);
                    kept.add(block);
                }
            }
        });
    }

    static int describe(Object value) {
        return value.hashCode();
    }

    /** Right for a heap below 4 GB, where a compressed reference is the address. */
    private static long addressOf(Object value) throws Exception {
        sun.misc.Unsafe unsafe = Workload.unsafe();
        Object[] slot = {value};
        return unsafe.getInt(slot, (long) unsafe.arrayBaseOffset(Object[].class)) & 0xffffffffL;
    }

    private static Class<?> hostileClass() throws IOException {
        byte[] plain;
        try (InputStream in = Arrival.class.getResourceAsStream("Arrival$Plain_________.class")) {
            plain = new byte[in.available()];
            new DataInputStream(in).readFully(plain);
        }
        // An escape, a bell, U+009B and a lone surrogate, in the class file's own encoding.
        String name = "Evil\u001bc\u0007\u00c2\u009b\u00ed\u00a0\u0080__";
        byte[] evil = new String(plain, "ISO-8859-1").replace("Plain_________", name)
                .getBytes("ISO-8859-1");
        return new ClassLoader() {
            Class<?> defined = defineClass(null, evil, 0, evil.length);
        }.defined;
    }

    private static Thread daemon(String name, Runnable work) {
        Thread thread = new Thread(work, name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }

    /** SIGSEGV, SIGFPE, SIGPIPE, and the signal that wakes a blocked read. */
    private static void takeSignals() throws Exception {
        int caught = 0;
        for (int[] maybe : new int[][] {null, {}}) {
            try {
                sink = 1 / maybe.length;
            } catch (NullPointerException | ArithmeticException e) {
                caught++;
            }
        }
        Pipe pipe = Pipe.open();
        Thread reader = daemon("reader", () -> {
            try {
                pipe.source().read(ByteBuffer.allocate(1));
            } catch (IOException e) {
                sink = e;
            }
        });
        while (reader.getStackTrace().length == 0 || !reader.getStackTrace()[0].isNativeMethod()
                || !reader.getStackTrace()[0].getMethodName().startsWith("read")) {
            Thread.sleep(10);
        }
        pipe.source().close();
        reader.join();
        try {
            pipe.sink().write(ByteBuffer.allocate(1));
        } catch (IOException e) {
            caught++;
        }
        Workload.fact("caught", caught);
    }
}
