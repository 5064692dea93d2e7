import java.io.File;
import java.io.RandomAccessFile;
import java.lang.management.BufferPoolMXBean;
import java.lang.management.ManagementFactory;
import java.lang.ref.PhantomReference;
import java.lang.ref.Reference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.List;
import java.util.WeakHashMap;
import java.util.concurrent.CountDownLatch;

/** Leaves known numbers of references at each stage of their life. */
public class Refs {
    static class Ticket extends WeakReference<Object> {
        Ticket(ReferenceQueue<Object> queue) {
            super(new Object(), queue);
        }
    }

    static class Stuck {
        @Override
        protected void finalize() throws InterruptedException {
            entered.countDown();
            new CountDownLatch(1).await();
        }
    }

    static class Kept {
        @Override
        protected void finalize() {
            sink = null;
        }
    }

    static class Old {
        Object young;
    }

    static class Young {}

    static final CountDownLatch entered = new CountDownLatch(1);
    static final ReferenceQueue<Object> backlog = new ReferenceQueue<>();
    static final ReferenceQueue<Object> watched = new ReferenceQueue<>();
    static final WeakHashMap<Object, String> cache = new WeakHashMap<>();
    static final List<Object> references = new ArrayList<>();
    static final List<Object> kept = new ArrayList<>();
    static final List<ByteBuffer> buffers = new ArrayList<>();
    static final ThreadLocal<ByteBuffer> local = new ThreadLocal<>();
    static final Old[] old = new Old[20_000];
    static List<Object> referents = new ArrayList<>();
    static volatile Object sink;

    public static void main(String[] args) throws Exception {
        Workload.unsafe();
        for (int i = 0; i < old.length; i++) {
            old[i] = new Old();
        }
        Workload.serve(Refs::obey);
    }

    static void obey(String[] words) throws Exception {
        switch (words[0]) {
            case "queues":
                fillQueues();
                break;
            case "finalizers":
                blockFinalizer();
                break;
            case "direct":
                allocateBuffers();
                break;
            case "prepare":
                prepareDiscovery();
                break;
            case "discover":
                referents = null;
                System.gc();
                break;
            case "age":
                System.gc();
                for (int i = 0; i < 400_000; i++) {
                    sink = new byte[1000];
                }
                break;
            case "store":
                for (int i = 0; i < Integer.parseInt(words[1]); i++) {
                    old[i].young = new Young();
                }
                break;
            case "raw":
                storeWithoutBarrier();
                break;
            case "rest":
                Thread.sleep(300);
                break;
            case "busy":
                startBusyThreads();
                break;
            default:
                throw new IllegalArgumentException(words[0]);
        }
    }

    static void fillQueues() throws Exception {
        for (int i = 0; i < 700; i++) {
            references.add(new Ticket(backlog));
        }
        for (int i = 0; i < 40; i++) {
            cache.put(new Object(), "");
        }
        Thread watcher = daemon("watcher", watched::remove);
        // Twice, so that the Reference Handler has dealt with all that the first one found.
        for (int i = 0; i < 2; i++) {
            ReferenceQueue<Object> done = new ReferenceQueue<>();
            Reference<Object> last = new Ticket(done);
            System.gc();
            done.remove();
            sink = last;
        }
        while (watcher.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
    }

    static void blockFinalizer() throws Exception {
        for (int i = 0; i < 250; i++) {
            kept.add(new Kept());
            sink = new Stuck();
        }
        sink = null;
        System.gc();
        entered.await();
        Thread.sleep(300);
    }

    static void allocateBuffers() throws Exception {
        for (int i = 0; i < 10; i++) {
            ByteBuffer buffer = ByteBuffer.allocateDirect(100_000);
            buffers.add(buffer.slice());
            buffers.add(buffer.duplicate());
        }
        local.set(ByteBuffer.allocateDirect(300_000));
        try (RandomAccessFile file = new RandomAccessFile(new File("mapped"), "rw")) {
            buffers.add(file.getChannel().map(FileChannel.MapMode.READ_WRITE, 0, 50_000));
        }
        List<BufferPoolMXBean> pools = ManagementFactory.getPlatformMXBeans(BufferPoolMXBean.class);
        System.gc();
        for (int i = 0; i < 3; i++) {
            sink = ByteBuffer.allocateDirect(7_000);
        }
        sink = null;
        for (BufferPoolMXBean pool : pools) {
            Workload.fact(pool.getName() + " count", pool.getCount());
            Workload.fact(pool.getName() + " capacity", pool.getTotalCapacity());
        }
    }

    static void prepareDiscovery() throws Exception {
        for (int i = 0; i < 1300; i++) {
            Object referent = new Object();
            referents.add(referent);
            references.add(i < 1000 ? new WeakReference<>(referent) : new PhantomReference<>(referent, backlog));
        }
        for (int i = 0; i < 3; i++) {
            System.gc();
            Thread.sleep(100);
        }
    }

    /** Copies a reference as plain bits, which is what a broken JNI library or compiler does. */
    static void storeWithoutBarrier() throws Exception {
        sun.misc.Unsafe unsafe = Workload.unsafe();
        long offset = unsafe.objectFieldOffset(Old.class.getDeclaredField("young"));
        Old source = new Old();
        source.young = new Young();
        unsafe.putInt(old[old.length - 1000], offset, unsafe.getInt(source, offset));
    }

    static void startBusyThreads() {
        for (int n = 0; n < 3; n++) {
            daemon("busy", () -> {
                java.util.Random random = new java.util.Random();
                ReferenceQueue<Object> queue = new ReferenceQueue<>();
                while (true) {
                    Object[] fresh = {new Ticket(queue), new byte[random.nextInt(2000)], new Young()};
                    old[random.nextInt(old.length)].young = fresh;
                    queue.poll();
                    if (random.nextInt(20_000) == 0) {
                        sink = random.nextBoolean() ? new Object[200_000] : ByteBuffer.allocateDirect(100);
                        daemon("brief", () -> sink = new Kept());
                    }
                }
            });
        }
    }

    static Thread daemon(String name, java.util.concurrent.Callable<?> task) {
        Thread thread = new Thread(new java.util.concurrent.FutureTask<>(task), name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
