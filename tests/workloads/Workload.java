import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;

/** How a workload talks to the tests. It must compile on JDK 8. */
final class Workload {
    interface Handler {
        void handle(String[] words) throws Exception;
    }

    private Workload() {}

    /** Reports something that the workload is known to have done. */
    static void fact(String name, Object value) {
        System.out.println("FACT " + name + "=" + value);
    }

    /** Says READY, then again after each command, until its input ends. */
    static void serve(Handler handler) throws Exception {
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = ready(input)) != null; ) {
            handler.handle(line.split(" "));
        }
        System.exit(0);
    }

    static sun.misc.Unsafe unsafe() throws ReflectiveOperationException {
        java.lang.reflect.Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        return (sun.misc.Unsafe) field.get(null);
    }

    private static String ready(BufferedReader input) throws IOException {
        System.out.println("READY");
        System.out.flush();
        return input.readLine();
    }
}
