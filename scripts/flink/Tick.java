import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.tuple.Tuple4;

/** A trade. It is a tuple because Flink serializes those faster than plain objects. */
public final class Tick extends Tuple4<Long, String, Double, Integer> {
    static final TypeInformation<Tick> TYPE = TypeInformation.of(Tick.class);

    long ts() {
        return f0;
    }

    String symbol() {
        return f1;
    }

    double price() {
        return f2;
    }

    int volume() {
        return f3;
    }

    /** A copy that may be kept, since Flink reuses the object that it passes. */
    Tick kept() {
        Tick copy = new Tick();
        copy.setFields(f0, f1, f2, f3);
        return copy;
    }

    /** The row that {@code threshold} writes. */
    String line() {
        return f0 + "," + f1 + "," + f2;
    }
}
