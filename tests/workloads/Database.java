import java.sql.Connection;
import java.sql.DriverManager;

/** H2 with a table in memory. */
public class Database {
    public static void main(String[] args) throws Exception {
        try (Connection connection = DriverManager.getConnection("jdbc:h2:mem:test")) {
            connection.createStatement().execute(
                "create table t(id int primary key, name varchar, price decimal(9, 2)) as "
                + "select x, 'row ' || x, x / 7.0 from system_range(1, 20000); "
                + "create index on t(name)");
            Workload.serve(words -> {});
        }
    }
}
