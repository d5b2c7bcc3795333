import java.time.Duration;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.functions.AggregateFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.functions.windowing.WindowFunction;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.api.windowing.windows.TimeWindow;
import org.apache.flink.util.Collector;

/** Count and mean price for each symbol and minute, where the count is at least 70. */
final class Window {
    static final String HEADER = "symbol,window_start,n,avg_price";

    /** What is kept for an open window. */
    public static final class Totals {
        public long count;
        public double sum;
    }

    static DataStream<String> of(DataStream<Tick> ticks) {
        WatermarkStrategy<Tick> inOrder =
                WatermarkStrategy.<Tick>forMonotonousTimestamps().withTimestampAssigner((tick, t) -> tick.ts());
        return ticks.assignTimestampsAndWatermarks(inOrder)
                .keyBy(Tick::symbol)
                .window(TumblingEventTimeWindows.of(Duration.ofMinutes(1)))
                .aggregate(new Fold(), new Close());
    }

    private static final class Fold implements AggregateFunction<Tick, Totals, Totals> {
        @Override
        public Totals createAccumulator() {
            return new Totals();
        }

        @Override
        public Totals add(Tick tick, Totals totals) {
            totals.count++;
            totals.sum += tick.price();
            return totals;
        }

        @Override
        public Totals getResult(Totals totals) {
            return totals;
        }

        @Override
        public Totals merge(Totals into, Totals other) {
            into.count += other.count;
            into.sum += other.sum;
            return into;
        }
    }

    private static final class Close implements WindowFunction<Totals, String, String, TimeWindow> {
        @Override
        public void apply(String symbol, TimeWindow window, Iterable<Totals> folded, Collector<String> out) {
            Totals totals = folded.iterator().next();
            if (totals.count >= 70) {
                out.collect(symbol + "," + window.getStart() + "," + totals.count + "," + totals.sum / totals.count);
            }
        }
    }
}
