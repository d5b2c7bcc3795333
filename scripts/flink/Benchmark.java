import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.JobManagerOptions;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.configuration.RestOptions;
import org.apache.flink.configuration.TaskManagerOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/**
 * Runs one workload on a local mini cluster, with object reuse, heap state and no checkpoints, and prints the seconds
 * that each run of the job took. Arguments: RUNS WORKLOAD PARALLELISM OUTPUT_FOLDER TICKS [CHANGES_OR_RULES].
 */
public final class Benchmark {
    private static final String LOOPBACK = "127.0.0.1";

    public static void main(String[] arguments) throws Exception {
        for (int runs = Integer.parseInt(arguments[0]); runs > 0; runs--) {
            System.out.println(secondsFor(arguments));
        }
    }

    private static double secondsFor(String[] arguments) throws Exception {
        StreamExecutionEnvironment env = environment(Integer.parseInt(arguments[2]));
        String workload = arguments[1];
        boolean inOrder = workload.equals("running") || workload.equals("pattern");
        DataStream<Tick> ticks = env.createInput(new TickFormat(arguments[4], inOrder), Tick.TYPE)
                .setParallelism(inOrder ? 1 : env.getParallelism());
        String output = arguments[3];
        switch (workload) {
            case "threshold" -> Threshold.exact(ticks, table(arguments[5]))
                    .sinkTo(new CsvSink(output, Threshold.HEADER));
            case "threshold-broadcast" -> Threshold.broadcast(ticks, table(arguments[5]))
                    .sinkTo(new CsvSink(output, Threshold.HEADER));
            case "running" -> Running.of(ticks).sinkTo(new CsvSink(output, Running.HEADER));
            case "window" -> Window.of(ticks).sinkTo(new CsvSink(output, Window.HEADER));
            case "pattern" -> Pattern.of(ticks).sinkTo(new CsvSink(output, Pattern.HEADER));
            case "fanout" -> Fanout.of(ticks, table(arguments[5])).sinkTo(new CsvSink(output, Fanout.HEADER));
            default -> throw new IllegalArgumentException("unknown workload " + workload);
        }
        return env.execute(workload).getNetRuntime() / 1000.0;
    }

    /** A mini cluster that listens on loopback only. */
    static StreamExecutionEnvironment environment(int parallelism) {
        return StreamExecutionEnvironment.createLocalEnvironment(parallelism, configuration());
    }

    private static Configuration configuration() {
        return new Configuration()
                .set(PipelineOptions.OBJECT_REUSE, true)
                .set(RestOptions.ADDRESS, LOOPBACK)
                .set(RestOptions.BIND_ADDRESS, LOOPBACK)
                .set(RestOptions.BIND_PORT, "0")
                .set(JobManagerOptions.ADDRESS, LOOPBACK)
                .set(JobManagerOptions.BIND_HOST, LOOPBACK)
                .set(TaskManagerOptions.HOST, LOOPBACK)
                .set(TaskManagerOptions.BIND_HOST, LOOPBACK);
    }

    /** The cells of a small CSV file, without its header. */
    static List<String[]> table(String path) throws IOException {
        return Files.readAllLines(Path.of(path)).stream().skip(1).map(line -> line.split(",")).toList();
    }
}
