import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;

/** Has H2, which must be on the class path, work and then wait deep inside its own code. */
public class Database {
    static Statement connect() throws SQLException {
        Connection connection = DriverManager.getConnection("jdbc:h2:mem:a;LOCK_TIMEOUT=9999999");
        connection.setAutoCommit(false);
        return connection.createStatement();
    }

    static void start(String name, Statement statement, String sql) throws InterruptedException {
        Thread thread = new Thread(() -> {
            try {
                statement.execute(sql);
            } catch (SQLException e) {
                throw new IllegalStateException(e);
            }
        }, name);
        thread.start();
        while (thread.getState() == Thread.State.RUNNABLE) {
            Thread.sleep(1);
        }
    }

    public static void main(String[] args) throws Exception {
        Statement first = connect();
        first.execute("CREATE TABLE t(id INT PRIMARY KEY, v INT) AS SELECT x, 0 FROM SYSTEM_RANGE(1, 3000)");
        first.execute("CREATE ALIAS nap FOR 'java.lang.Thread.sleep(long)'");
        for (int i = 0; i < 5; i++) {
            first.execute("UPDATE t SET v = v + 1");
        }
        start("update", connect(), "UPDATE t SET v = 0 WHERE id = 7");
        Statement shared = connect();
        start("query", shared, "SELECT CASE WHEN id = 2999 THEN nap(9999999) END FROM t");
        start("queued", shared, "SELECT 1");
        Workload.serve(words -> first.close());
    }
}
