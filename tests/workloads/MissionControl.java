import java.io.File;
import java.io.PrintStream;
import org.openjdk.jmc.common.IMCFrame;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.IMCThread;
import org.openjdk.jmc.common.IMCType;
import org.openjdk.jmc.common.item.IAccessorKey;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IType;
import org.openjdk.jmc.common.unit.IQuantity;
import org.openjdk.jmc.common.unit.UnitLookup;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints Flight's events as Mission Control's parser reads them, a line to each. */
public class MissionControl {
    private static Object field(IType<IItem> type, IItem item, String name) {
        for (IAccessorKey<?> key : type.getAccessorKeys().keySet()) {
            if (key.getIdentifier().equals(name)) {
                return type.getAccessor(key).getMember(item);
            }
        }
        throw new IllegalArgumentException(name);
    }

    private static String describe(IType<IItem> type, IItem item) {
        IMCThread thread = (IMCThread) field(type, item, "eventThread");
        IMCFrame top = ((IMCStackTrace) field(type, item, "stackTrace")).getFrames().get(0);
        return String.join("\t",
                type.getIdentifier(),
                "" + ((IQuantity) field(type, item, "number")).longValue(),
                "" + ((IQuantity) field(type, item, "startTime")).clampedLongValueIn(UnitLookup.EPOCH_MS),
                "" + ((IQuantity) field(type, item, "wallMillis")).longValue(),
                "" + field(type, item, "author"),
                "" + field(type, item, "text"),
                ((IMCType) field(type, item, "type")).getFullName(),
                thread.getThreadName(),
                thread.getThreadGroup().getName(),
                top.getMethod().getType().getFullName() + "." + top.getMethod().getMethodName(),
                "" + top.getFrameLineNumber());
    }

    public static void main(String[] args) throws Exception {
        PrintStream out = new PrintStream(System.out, false, "UTF-8");
        for (IItemIterable items : JfrLoaderToolkit.loadEvents(new File(args[0]))) {
            if (items.getType().getIdentifier().startsWith("test.")) {
                for (IItem item : items) {
                    out.println(describe(items.getType(), item));
                }
            }
        }
        out.flush();
    }
}
