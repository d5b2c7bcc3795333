import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.Schema;
import org.apache.flink.table.api.Table;
import org.apache.flink.table.api.TableDescriptor;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.functions.ScalarFunction;

/**
 * Runs queries of Flink SQL in streaming mode, one after another in one JVM. Arguments: PARALLELISM SECONDS_ALLOWED.
 * Each line of input is a script and an output folder, with a tab between them. The answer is a line with the seconds
 * that the job took, or with why it failed.
 *
 * <p>A script ends with a SELECT. Before it can stand DDL, {@code SET key = value}, and {@code UPSERT column} if the
 * result revises its rows by that key.
 */
public final class Nexmark {
    public static void main(String[] arguments) throws IOException {
        BufferedReader requests = new BufferedReader(new InputStreamReader(System.in));
        for (String request; (request = requests.readLine()) != null; ) {
            String[] paths = request.split("\t");
            try {
                JobClient job = start(Files.readString(Path.of(paths[0])), paths[1], Integer.parseInt(arguments[0]));
                System.out.println(secondsFor(job, Long.parseLong(arguments[1])));
            } catch (Exception failure) {
                failure.printStackTrace();
                System.out.println(failure.toString().lines().findFirst().orElseThrow());
            }
            System.gc();
        }
    }

    private static double secondsFor(JobClient job, long allowed) throws Exception {
        try {
            return job.getJobExecutionResult().get(allowed, TimeUnit.SECONDS).getNetRuntime() / 1000.0;
        } catch (TimeoutException late) {
            job.cancel().get();
            throw late;
        }
    }

    private static JobClient start(String script, String output, int parallelism) throws Exception {
        StreamExecutionEnvironment env = Benchmark.environment(parallelism);
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        tables.createTemporarySystemFunction("count_letter", CountLetter.class);
        tables.createTemporarySystemFunction("side_label", SideLabel.class);
        String key = null;
        for (String statement : script.replaceAll("(?m)^--.*", "").strip().split(";\\s*")) {
            String[] words = statement.split("\\s+", 4);
            switch (words[0]) {
                case "SET" -> tables.getConfig().set(words[1], words[3]);
                case "UPSERT" -> key = words[1];
                case "SELECT" -> {
                    Table result = tables.sqlQuery(statement);
                    if (key == null) {
                        var file = TableDescriptor.forConnector("filesystem").option("path", output).format("csv");
                        return result.executeInsert(file.build()).getJobClient().orElseThrow();
                    }
                    tables.toChangelogStream(result, Schema.newBuilder().build(), ChangelogMode.upsert())
                            .sinkTo(new UpsertSink(output, result.getResolvedSchema().getColumnNames().indexOf(key)));
                    return env.executeAsync();
                }
                default -> tables.executeSql(statement);
            }
        }
        throw new IllegalArgumentException("the script has no SELECT");
    }

    /** How often a letter is in a text. */
    public static final class CountLetter extends ScalarFunction {
        public long eval(String text, String letter) {
            long count = 0;
            for (int at = text.indexOf(letter); at >= 0; at = text.indexOf(letter, at + 1)) {
                count++;
            }
            return count;
        }
    }

    /** Looks up the side table in memory. The file connector has no lookup join, and a plain join keeps every bid. */
    public static final class SideLabel extends ScalarFunction {
        private final Map<Long, String> labels = new HashMap<>();

        public String eval(String file, Long id) throws IOException {
            if (labels.isEmpty()) {
                Benchmark.table(file).forEach(row -> labels.put(Long.valueOf(row[0]), row[1]));
            }
            return labels.get(id);
        }
    }
}
