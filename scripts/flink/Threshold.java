import java.util.ArrayDeque;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.co.BroadcastProcessFunction;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.TwoInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;

/** Ticks above the latest threshold, in an exact form and in the usual one. */
final class Threshold {
    static final String HEADER = "ts,symbol,price";

    private static final double FIRST_VALUE = 1000;
    private static final MapStateDescriptor<String, Double> VALUES =
            new MapStateDescriptor<>("values", Types.STRING, Types.DOUBLE);

    /** A new threshold, and the time from which it holds. */
    public record Change(long ts, double value) {}

    /** Each tick meets the threshold of its own time. */
    static DataStream<String> exact(DataStream<Tick> ticks, List<String[]> table) {
        return ticks.connect(changes(ticks, table).broadcast()).transform("as of", Types.STRING, new AsOf());
    }

    /** Each tick meets whichever threshold reached its subtask last. */
    static DataStream<String> broadcast(DataStream<Tick> ticks, List<String[]> table) {
        return ticks.connect(changes(ticks, table).broadcast(VALUES)).process(new Latest());
    }

    private static DataStream<Change> changes(DataStream<Tick> ticks, List<String[]> table) {
        List<Change> changes =
                table.stream().map(row -> new Change(Long.parseLong(row[0]), Double.parseDouble(row[1]))).toList();
        WatermarkStrategy<Change> inOrder =
                WatermarkStrategy.<Change>forMonotonousTimestamps().withTimestampAssigner((change, t) -> change.ts());
        return ticks.getExecutionEnvironment().fromData(changes).assignTimestampsAndWatermarks(inOrder);
    }

    /** Holds a tick until the changes' watermark has passed it. A subtask's ticks arrive in order. */
    private static final class AsOf extends AbstractStreamOperator<String>
            implements TwoInputStreamOperator<Tick, Change, String> {
        private final TreeMap<Long, Double> values = new TreeMap<>(Map.of(Long.MIN_VALUE, FIRST_VALUE));
        private final ArrayDeque<Tick> held = new ArrayDeque<>();
        private long known = Long.MIN_VALUE;

        @Override
        public void processElement1(StreamRecord<Tick> record) {
            Tick tick = record.getValue();
            if (tick.ts() <= known) {
                test(tick);
            } else {
                held.add(tick.kept());
            }
        }

        @Override
        public void processElement2(StreamRecord<Change> record) {
            values.put(record.getValue().ts(), record.getValue().value());
        }

        @Override
        public void processWatermark2(Watermark watermark) throws Exception {
            known = watermark.getTimestamp();
            while (!held.isEmpty() && held.peek().ts() <= known) {
                test(held.poll());
            }
            super.processWatermark2(watermark);
        }

        private void test(Tick tick) {
            if (tick.price() > values.floorEntry(tick.f0).getValue()) {
                output.collect(new StreamRecord<>(tick.line()));
            }
        }
    }

    private static final class Latest extends BroadcastProcessFunction<Tick, Change, String> {
        private static final String NAME = "min_price";

        @Override
        public void processElement(Tick tick, ReadOnlyContext context, Collector<String> out) throws Exception {
            Double value = context.getBroadcastState(VALUES).get(NAME);
            if (tick.price() > (value == null ? FIRST_VALUE : value)) {
                out.collect(tick.line());
            }
        }

        @Override
        public void processBroadcastElement(Change change, Context context, Collector<String> out) throws Exception {
            context.getBroadcastState(VALUES).put(NAME, change.value());
        }
    }
}
