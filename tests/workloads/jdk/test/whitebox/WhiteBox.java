package jdk.test.whitebox;

/** The VM binds its testing functions to a class of this name, and skips those not declared. */
public class WhiteBox {
    private static native void registerNatives();

    static {
        registerNatives();
    }

    public native long NMTReserveMemory(long size);
}
