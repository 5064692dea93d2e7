import java.io.OutputStream;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.net.URI;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.LongUnaryOperator;
import javax.tools.FileObject;
import javax.tools.ForwardingJavaFileManager;
import javax.tools.JavaCompiler;
import javax.tools.JavaFileManager;
import javax.tools.JavaFileObject;
import javax.tools.SimpleJavaFileObject;
import javax.tools.ToolProvider;

/** Never stands still: javac, and loops that live in prologues, stubs, adapters and handlers. */
public class Busy {
    interface Task {
        void run() throws Throwable;
    }

    static final String SOURCE = "import java.util.*; class A { int f(List<String> l) {"
            + " return l.stream().mapToInt(s -> s.length()).sum(); } }";
    static final LongUnaryOperator[] STEPS = {x -> x + 1, x -> x * 3, x -> x ^ 5, Busy::wide};
    static volatile Object sink;
    static long total;

    static long wide(long x) {
        return many(x, 1, 2, 3, 4, 5, 6, 7, 8, sink);
    }

    static long many(long a, int b, long c, int d, long e, int f, long g, int h, long i, Object j) {
        return a + b + c + d + e + f + g + h + i + (j == null ? 0 : 1);
    }

    static long fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void fail(int depth) {
        if (depth == 0) {
            throw new IllegalStateException();
        }
        fail(depth - 1);
    }

    static synchronized void count() {
        total++;
    }

    static void calls() {
        for (int i = 0; i < 1000; i++) {
            total += STEPS[i & 3].applyAsLong(i) + fibonacci(i & 7);
        }
    }

    static void runtime() {
        Object[] objects = new Object[200];
        Arrays.fill(objects, new int[50]);
        sink = Arrays.copyOf(objects, 400);
        total += System.nanoTime() + (long) Math.pow(total & 15, 1.5) + new Object().hashCode();
        count();
        try {
            fail(3);
        } catch (IllegalStateException e) {
            sink = e;
        }
    }

    static int yielding(int depth) {
        if (depth == 0) {
            Thread.yield();
            return 0;
        }
        int below = yielding(depth - 1);
        total += fibonacci(9);
        if (depth % 8 == 0) {
            Thread.yield();
        }
        return below + 1;
    }

    static void compile(JavaCompiler javac, JavaFileManager files) {
        JavaFileObject source = new SimpleJavaFileObject(
                URI.create("string:///A.java"), JavaFileObject.Kind.SOURCE) {
            @Override
            public CharSequence getCharContent(boolean lenient) {
                return SOURCE;
            }
        };
        javac.getTask(null, files, null, null, null, Arrays.asList(source)).call();
    }

    static JavaFileManager discarding(JavaFileManager files) {
        return new ForwardingJavaFileManager<JavaFileManager>(files) {
            @Override
            public JavaFileObject getJavaFileForOutput(
                    Location place, String name, JavaFileObject.Kind kind, FileObject sibling) {
                return new SimpleJavaFileObject(URI.create("none:///" + name), kind) {
                    @Override
                    public OutputStream openOutputStream() {
                        return new java.io.ByteArrayOutputStream();
                    }
                };
            }
        };
    }

    static void repeat(String name, Task task) {
        new Thread(() -> {
            try {
                while (true) {
                    task.run();
                }
            } catch (Throwable e) {
                e.printStackTrace();
                System.exit(1);
            }
        }, "busy-" + name).start();
    }

    static void startVirtualThreads() throws ReflectiveOperationException {
        ExecutorService executor = (ExecutorService)
                Executors.class.getMethod("newVirtualThreadPerTaskExecutor").invoke(null);
        repeat("virtual", () -> {
            List<Future<?>> results = new ArrayList<>();
            for (int i = 0; i < 50; i++) {
                results.add(executor.submit(() -> yielding(40)));
            }
            for (Future<?> result : results) {
                result.get();
            }
        });
    }

    public static void main(String[] args) throws Exception {
        JavaCompiler javac = ToolProvider.getSystemJavaCompiler();
        JavaFileManager files = discarding(javac.getStandardFileManager(null, null, null));
        MethodHandle handle = MethodHandles.lookup()
                .findStatic(Busy.class, "wide", MethodType.methodType(long.class, long.class));
        repeat("javac", () -> compile(javac, files));
        repeat("calls", Busy::calls);
        repeat("runtime", Busy::runtime);
        repeat("handles", () -> {
            total += (long) handle.invokeExact(total);
            count();
        });
        if (Arrays.stream(Thread.class.getMethods()).anyMatch(m -> m.getName().equals("ofVirtual"))) {
            startVirtualThreads();
        }
        Workload.serve(words -> {});
    }
}
