import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;

/** A running sum of volume for each symbol, written for ticks above 990. */
final class Running extends RichFlatMapFunction<Tick, String> {
    static final String HEADER = "ts,symbol,total";

    private transient ValueState<Long> sum;

    static DataStream<String> of(DataStream<Tick> ticks) {
        return ticks.keyBy(Tick::symbol).flatMap(new Running());
    }

    @Override
    public void open(OpenContext context) {
        sum = getRuntimeContext().getState(new ValueStateDescriptor<>("sum", Types.LONG));
    }

    @Override
    public void flatMap(Tick tick, Collector<String> out) throws Exception {
        Long before = sum.value();
        long total = (before == null ? 0 : before) + tick.volume();
        sum.update(total);
        if (tick.price() > 990) {
            out.collect(tick.ts() + "," + tick.symbol() + "," + total);
        }
    }
}
