import java.util.ArrayDeque;
import java.util.Arrays;
import java.util.Collections;
import java.util.Random;

/** Objects linked without regard to where they lie, and among them garbage that refers to them. */
public class Tangle {
    static class Cell {
        Cell left, right;
        Object load;
        boolean counted;
    }

    static class Link {
        Link next;
    }

    static class Strand extends Link {}

    /** Young, and held by an old object alone. */
    static class Late {}

    static Cell[] table;
    static Link list;
    static Link[] strands;

    static <T extends Link> T chain(T[] links, int from, int to) {
        for (int i = from + 1; i < to; i++) {
            links[i - 1].next = links[i];
        }
        return links[from];
    }

    static void build() {
        Random random = new Random(20);
        Cell[] cells = new Cell[200_000];
        Link[] links = new Link[100_000];
        Strand[] threads = new Strand[100_000];
        for (int i = 0; i < cells.length; i++) {
            cells[i] = new Cell();
            links[i / 2] = new Link();
            threads[i / 2] = new Strand();
        }
        // Linked afterwards, or the collector would put each next to its referrer.
        System.gc();
        Collections.shuffle(Arrays.asList(links), random);
        Collections.shuffle(Arrays.asList(threads), random);
        list = chain(links, 0, 90_000);
        strands = new Link[20];
        for (int i = 0; i < strands.length; i++) {
            strands[i] = chain(threads, i * 5000, i * 5000 + 4000);
        }
        for (Cell each : cells) {
            each.left = random.nextInt(4) == 0 ? null : cells[random.nextInt(cells.length)];
            each.right = random.nextInt(2) == 0 ? null : cells[random.nextInt(cells.length)];
        }
        table = new Cell[100_000];
        ArrayDeque<Cell> pending = new ArrayDeque<>();
        for (int i = table.length - 1; i >= 0; i -= 37) {
            pending.add(table[i] = cells[random.nextInt(cells.length)]);
        }
        int reachable = 0;
        for (Cell each; (each = pending.poll()) != null; ) {
            if (each.counted) {
                continue;
            }
            each.counted = true;
            each.load = ++reachable % 100 == 0 ? new Late() : null;
            for (Cell next : new Cell[] {each.left, each.right}) {
                if (next != null) {
                    pending.add(next);
                }
            }
        }
        Workload.fact("Cell", reachable);
        Workload.fact("Late", reachable / 100);
        Workload.fact("Link", 90_000);
        Workload.fact("Strand", strands.length * 4000);
    }

    public static void main(String[] args) throws Exception {
        build();
        Workload.serve(words -> {});
    }
}
