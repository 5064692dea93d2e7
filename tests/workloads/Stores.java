/** Runs a known method's reference stores, and nothing else that is compiled. */
public class Stores {
    Object field;

    public static void main(String[] args) throws Exception {
        Stores holder = new Stores();
        System.gc();
        for (int i = 0; i < 1_000_000; i++) {
            store(holder, i % 4 == 0 ? null : new Object());
        }
        Workload.serve(words -> {});
    }

    static void store(Stores holder, Object value) {
        holder.field = value;
    }
}
