import java.io.File;
import java.util.TreeSet;
import org.graalvm.visualvm.lib.jfluid.heap.*;

/** Prints what a heap dump of the Heap workload holds, in a form that two dumps can share. */
public class ReadHprof {
    public static void main(String[] args) throws Exception {
        org.graalvm.visualvm.lib.jfluid.heap.Heap heap = HeapFactory.createHeap(new File(args[0]));
        TreeSet<String> lines = new TreeSet<>();
        for (Object each : heap.getAllClasses()) {
            JavaClass type = (JavaClass) each;
            if (type.getName().startsWith("Heap$") && !type.getName().contains("Lambda")) {
                String parent = type.getSuperClass().getName();
                lines.add("class " + type.getName() + " " + type.getInstancesCount() + " " + parent);
            }
        }
        JavaClass main = heap.getJavaClassByName("Heap");
        for (Object each : ((Instance) main.getValueOfStaticField("values")).getFieldValues()) {
            FieldValue value = (FieldValue) each;
            Field field = value.getField();
            Object shown = value instanceof ObjectFieldValue
                ? describe(((ObjectFieldValue) value).getInstance()) : value.getValue();
            lines.add("field " + field.getDeclaringClass().getName() + "." + field.getName() + " " + shown);
        }
        lines.add("array " + describe((Instance) main.getValueOfStaticField("humongous")));
        long sum = 0;
        for (Object node : heap.getJavaClassByName("Heap$Node").getInstances()) {
            Instance next = (Instance) ((Instance) node).getValueOfField("next");
            sum += next == null ? 0 : (Integer) next.getValueOfField("number");
        }
        lines.add("sum " + sum);
        Instance local = (Instance) heap.getJavaClassByName("Heap$OnStack").getInstances().get(0);
        JavaFrameGCRoot root = (JavaFrameGCRoot) heap.getGCRoots(local).iterator().next();
        lines.add("root in " + root.getThreadGCRoot().getInstance().getJavaClass().getName());
        for (StackTraceElement frame : root.getThreadGCRoot().getStackTrace()) {
            if (frame.getClassName().equals("Heap")) {
                lines.add("frame " + frame);
            }
        }
        lines.add("property " + heap.getSystemProperties().getProperty("java.version"));
        lines.forEach(System.out::println);
    }

    static String describe(Instance object) {
        if (object instanceof PrimitiveArrayInstance) {
            return ((PrimitiveArrayInstance) object).getValues().toString();
        }
        if (object instanceof ObjectArrayInstance) {
            ObjectArrayInstance array = (ObjectArrayInstance) object;
            long filled = array.getValues().stream().filter(each -> each != null).count();
            return filled + " of " + array.getLength();
        }
        if (object != null && object.getJavaClass().getName().equals("java.lang.String")) {
            return describe((Instance) object.getValueOfField("value"));
        }
        return object == null ? "null" : object.getJavaClass().getName();
    }
}
