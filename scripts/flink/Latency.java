import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.LockSupport;
import org.apache.flink.api.common.state.MapStateDescriptor;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.co.BroadcastProcessFunction;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.util.Collector;

/**
 * Latency under the open loop of weir's latency driver, with the variable in broadcast state. Arguments: SECONDS FOLDER
 * TRIAL..., where a trial is PARALLELISM-EVENTS_A_SECOND-BUFFER_TIMEOUT. One that keeps up with its load leaves a file of
 * its name, with a line for each sample: {@code event NANOSECONDS} or {@code change NANOSECONDS}.
 *
 * <p>A change counts as having its effect as soon as a subtask has it, without waiting for an output to show it.
 */
public final class Latency {
    private static final long SECOND = 1_000_000_000;
    private static final long CHANGE_EVERY = SECOND / 1000;
    private static final long WARM_UP = SECOND / 2;
    private static final long MOST_BEHIND = SECOND;
    private static final MapStateDescriptor<String, Long> VALUES =
            new MapStateDescriptor<>("values", Types.STRING, Types.LONG);

    // The mini cluster is in this JVM, so its tasks share these.
    private static final AtomicLong START = new AtomicLong();
    private static final Queue<Sample> SAMPLES = new ConcurrentLinkedQueue<>();
    private static volatile boolean fellBehind;

    private record Sample(String kind, long nanoseconds) {}

    public static void main(String[] arguments) throws Exception {
        for (String trial : Arrays.copyOfRange(arguments, 2, arguments.length)) {
            int[] settings = Arrays.stream(trial.split("-")).mapToInt(Integer::parseInt).toArray();
            run(Long.parseLong(arguments[0]), settings[0], settings[1], settings[2]);
            if (!fellBehind) {
                var lines = SAMPLES.stream().map(sample -> sample.kind() + " " + sample.nanoseconds());
                Files.write(Path.of(arguments[1], trial), lines.toList());
            }
        }
    }

    private static void run(long seconds, int parallelism, long rate, long bufferTimeout) throws Exception {
        START.set(0);
        SAMPLES.clear();
        fellBehind = false;
        System.gc();
        StreamExecutionEnvironment env = Benchmark.environment(parallelism).setBufferTimeout(bufferTimeout);
        DataStream<Tick> ticks = env.fromSequence(0, rate * seconds - 1).setParallelism(1)
                .<Tick>flatMap((number, out) -> offer(number, rate, out), Tick.TYPE).setParallelism(1);
        DataStream<Long> changes = env.fromSequence(0, seconds * SECOND / CHANGE_EVERY - 1).setParallelism(1)
                .map(number -> awaited(number * CHANGE_EVERY), Types.LONG).setParallelism(1);
        ticks.connect(changes.broadcast(VALUES)).process(new Filter()).sinkTo(new DiscardingSink<>());
        env.execute("latency");
    }

    private static void offer(long number, long rate, Collector<Tick> out) {
        if (!fellBehind) {
            Tick tick = new Tick();
            tick.setFields(awaited(number * SECOND / rate), "S0001", (double) (number * 7919 % 1000), 0);
            out.collect(tick);
        }
    }

    /** Waits until a moment is due, and returns it. The clock starts when it is first read. */
    private static long awaited(long due) {
        if (START.get() == 0) {
            START.compareAndSet(0, System.nanoTime());
        }
        long early;
        while ((early = due - elapsed()) > 0 && !fellBehind) {
            LockSupport.parkNanos(early);
        }
        if (-early > MOST_BEHIND) {
            fellBehind = true;
        }
        return due;
    }

    private static long elapsed() {
        return System.nanoTime() - START.get();
    }

    private static void note(String kind, long due) {
        if (due >= WARM_UP) {
            SAMPLES.add(new Sample(kind, elapsed() - due));
        }
    }

    private static final class Filter extends BroadcastProcessFunction<Tick, Long, Long> {
        private static final String NAME = "changed";

        @Override
        public void processElement(Tick tick, ReadOnlyContext context, Collector<Long> out) throws Exception {
            if (tick.price() >= 990) {
                Long changed = context.getBroadcastState(VALUES).get(NAME);
                out.collect(changed == null ? 0 : changed);
                note("event", tick.ts());
            }
        }

        @Override
        public void processBroadcastElement(Long due, Context context, Collector<Long> out) throws Exception {
            context.getBroadcastState(VALUES).put(NAME, due);
            note("change", due);
        }
    }
}
