import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.StringJoiner;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/** Keeps the latest row of each key in memory and writes those at the end, since the file sink takes no updates. */
record UpsertSink(String folder, int key) implements Sink<Row> {
    @Override
    public SinkWriter<Row> createWriter(WriterInitContext context) {
        Path part = Path.of(folder, "part-" + context.getTaskInfo().getIndexOfThisSubtask() + ".csv");
        Map<Object, Row> latest = new HashMap<>();
        return new SinkWriter<>() {
            @Override
            public void write(Row row, Context ignored) {
                latest.compute(row.getField(key), (k, old) -> row.getKind() == RowKind.DELETE ? null : row);
            }

            @Override
            public void flush(boolean endOfInput) throws IOException {
                Files.write(part, (Iterable<String>) latest.values().stream().map(UpsertSink::line)::iterator);
            }

            @Override
            public void close() {}
        };
    }

    private static String line(Row row) {
        StringJoiner cells = new StringJoiner(",");
        for (int field = 0; field < row.getArity(); field++) {
            cells.add(String.valueOf(row.getField(field)));
        }
        return cells.toString();
    }
}
