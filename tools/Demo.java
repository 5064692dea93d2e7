import java.lang.ref.ReferenceQueue;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;
import jdk.jfr.Event;

/** Leaves something for each command to show: a reference backlog, old objects and JFR events. */
public class Demo {
    static class Order extends Event {
        int number;
    }

    static final ReferenceQueue<Object> forgotten = new ReferenceQueue<>();
    static final List<Object> sessions = new ArrayList<>();

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 5000; i++) {
            sessions.add(new WeakReference<>(new byte[100], forgotten));
        }
        System.gc();
        Thread.sleep(200);
        for (int i = 0; i < 100; i++) {
            Order order = new Order();
            order.number = i;
            order.commit();
            sessions.add(order);
        }
        System.out.println("ready");
        System.in.read();
    }
}
