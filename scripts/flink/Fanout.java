import java.io.Serializable;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.util.Collector;

/** Every tick against a fixed set of rules. Each reader has its own index of them, so nothing is exchanged. */
final class Fanout implements FlatMapFunction<Tick, String> {
    static final String HEADER = "rule_id,ts,price";

    private record Rule(String id, double cutoff) implements Serializable {}

    /** For each symbol, its rules from the lowest cutoff up. */
    private final Map<String, List<Rule>> rules = new HashMap<>();

    static DataStream<String> of(DataStream<Tick> ticks, List<String[]> table) {
        Fanout fanout = new Fanout();
        for (String[] row : table) {
            Rule rule = new Rule(row[0], Double.parseDouble(row[2]));
            fanout.rules.computeIfAbsent(row[1], symbol -> new ArrayList<>()).add(rule);
        }
        fanout.rules.values().forEach(sameSymbol -> sameSymbol.sort(Comparator.comparingDouble(Rule::cutoff)));
        return ticks.flatMap(fanout);
    }

    @Override
    public void flatMap(Tick tick, Collector<String> out) {
        for (Rule rule : rules.getOrDefault(tick.symbol(), List.of())) {
            if (tick.price() <= rule.cutoff()) {
                break;
            }
            out.collect(rule.id() + "," + tick.ts() + "," + tick.price());
        }
    }
}
