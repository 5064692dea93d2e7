/** Has the VM reserve as many separate regions as it is told, through its own testing API. */
public class Reserve {
    public static void main(String[] args) throws Exception {
        Workload.serve(words -> {
            for (int i = 0; i < Integer.parseInt(words[0]); i++) {
                new jdk.test.whitebox.WhiteBox().NMTReserveMemory(4096);
            }
        });
    }
}
