import java.io.DataInputStream;
import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.locks.LockSupport;

/** Crashes in compiled code, is deoptimized, or has a running method redefined. Needs -Xbatch. */
public class Mishaps {
    static final class Changing {
        static void stay() {
            while (true) {
                sink = "version 1";
                LockSupport.park();
            }
        }
    }

    static Instrumentation instrumentation;
    static sun.misc.Unsafe unsafe;
    static volatile Object sink;

    public static void premain(String options, Instrumentation given) {
        instrumentation = given;
    }

    static void store(long address) {
        unsafe.putLong(address, 1);
    }

    static void compiled(long address) {
        store(address);
    }

    static int surprised(int value) {
        return value < 0 ? String.valueOf(value).length() : 1;
    }

    static void redefine() throws Exception {
        try (InputStream in = Mishaps.class.getResourceAsStream("Mishaps$Changing.class")) {
            byte[] bytes = new byte[in.available()];
            new DataInputStream(in).readFully(bytes);
            String text = new String(bytes, StandardCharsets.ISO_8859_1);
            bytes = text.replace("version 1", "version 2").getBytes(StandardCharsets.ISO_8859_1);
            instrumentation.redefineClasses(new ClassDefinition(Changing.class, bytes));
        }
    }

    public static void main(String[] args) throws Exception {
        unsafe = Workload.unsafe();
        Thread old = new Thread(Changing::stay, "redefined");
        old.start();
        while (old.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
        redefine();
        long memory = unsafe.allocateMemory(8);
        for (int i = 0; i < 30_000; i++) {
            compiled(memory);
            surprised(i);
        }
        Workload.serve(words -> {
            if (words[0].equals("crash")) {
                compiled(8);
            } else {
                surprised(-1);
            }
        });
    }
}
