/** Feeds call sites, casts and branches in known ratios. Run it with -Xbatch and no inlining. */
public class Profiled {
    interface Shape {
        int sides();
    }

    static class Triangle implements Shape {
        public int sides() {
            return 3;
        }
    }

    static class Square implements Shape {
        public int sides() {
            return 4;
        }
    }

    static class Pentagon implements Shape {
        public int sides() {
            return 5;
        }
    }

    static class Hexagon implements Shape {
        public int sides() {
            return 6;
        }
    }

    static final int CALLS = 4000;
    static int total;

    static int two(Shape shape) {
        return shape.sides();
    }

    static int many(Shape shape) {
        return shape.sides();
    }

    static int busier(Shape shape) {
        return shape.sides();
    }

    static int cast(Object object) {
        return object instanceof Shape ? ((Shape) object).hashCode() : 0;
    }

    protected static synchronized int branch(int i) {
        if (i % 10 == 0) {
            return 1;
        }
        switch (i % 2) {
            case 0:
                return 2;
            case 7:
                return 3;
            default:
                return 4;
        }
    }

    static int loop(int turns) {
        int sum = 0;
        for (int i = 0; i < turns; i++) {
            sum += i;
        }
        return sum;
    }

    static int loop(long ignored) {
        return 0;
    }

    static int trapping(int[] array) {
        return array.length > 1 ? 0 : array[0] + total % 7;
    }

    static int late(int i) {
        return i * 3;
    }

    public static void main(String[] args) throws Exception {
        Shape[] two = {new Triangle(), new Triangle(), new Triangle(), new Square()};
        Shape[] many = {new Triangle(), new Square(), new Pentagon(), new Hexagon()};
        for (int i = 0; i < CALLS; i++) {
            total += two(two[i % 4]) + many(many[i % 4]) + cast(two[i % 4]) + branch(i);
        }
        for (int i = 0; i < CALLS + 800; i++) {
            total += busier(many[i % 4]);
        }
        for (int i = 0; i < 10; i++) {
            total += loop(7);
        }
        for (int i = 0; i <= 30_000; i++) {
            try {
                total += trapping(i < 30_000 ? new int[1] : null);
            } catch (NullPointerException e) {
                total++;
            }
        }
        Workload.serve(words -> {
            for (int i = 0; i < 30_000; i++) {
                total += late(i);
            }
        });
    }
}
