import java.io.BufferedWriter;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;

/** Writes lines under a header, to a file for each subtask. It spares the job FileSink's buckets and commits. */
record CsvSink(String folder, String header) implements Sink<String> {
    @Override
    public SinkWriter<String> createWriter(WriterInitContext context) throws IOException {
        int subtask = context.getTaskInfo().getIndexOfThisSubtask();
        BufferedWriter file = Files.newBufferedWriter(Path.of(folder, "part-" + subtask + ".csv"));
        file.write(header + "\n");
        return new SinkWriter<>() {
            @Override
            public void write(String line, Context ignored) throws IOException {
                file.write(line);
                file.write('\n');
            }

            @Override
            public void flush(boolean endOfInput) throws IOException {
                file.flush();
            }

            @Override
            public void close() throws IOException {
                file.close();
            }
        };
    }
}
