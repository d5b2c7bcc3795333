import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.functions.RichFlatMapFunction;
import org.apache.flink.api.common.state.ListState;
import org.apache.flink.api.common.state.ListStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;

/** For each symbol, a tick above 990 and the next below 10, within a minute. Other ticks are never exchanged. */
final class Pattern extends RichFlatMapFunction<Tick, String> {
    static final String HEADER = "symbol,a_ts,b_ts";

    private transient ListState<Long> waiting;

    static DataStream<String> of(DataStream<Tick> ticks) {
        return ticks.filter(tick -> tick.price() > 990 || tick.price() < 10)
                .setParallelism(ticks.getParallelism())
                .keyBy(Tick::symbol)
                .flatMap(new Pattern());
    }

    @Override
    public void open(OpenContext context) {
        waiting = getRuntimeContext().getListState(new ListStateDescriptor<>("waiting", Types.LONG));
    }

    @Override
    public void flatMap(Tick tick, Collector<String> out) throws Exception {
        if (tick.price() > 990) {
            waiting.add(tick.ts());
            return;
        }
        for (long start : waiting.get()) {
            if (tick.ts() - start <= 60_000) {
                out.collect(tick.symbol() + "," + start + "," + tick.ts());
            }
        }
        waiting.clear();
    }
}
