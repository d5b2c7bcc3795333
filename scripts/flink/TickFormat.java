import java.io.IOException;
import java.nio.charset.StandardCharsets;
import org.apache.flink.api.common.io.DelimitedInputFormat;
import org.apache.flink.core.fs.Path;
import org.apache.flink.types.parser.DoubleParser;
import org.apache.flink.types.parser.IntParser;
import org.apache.flink.types.parser.LongParser;

/** Reads the standard ticks straight from the bytes of their CSV file. It knows their layout, and no quoting. */
final class TickFormat extends DelimitedInputFormat<Tick> {
    /** Unless {@code inOrder}, each reader takes its own part of the file. */
    TickFormat(String path, boolean inOrder) {
        super(new Path(path), null);
        unsplittable = inOrder;
    }

    @Override
    public Tick readRecord(Tick reuse, byte[] bytes, int offset, int length) {
        if (!Character.isDigit(bytes[offset])) {
            return null;
        }
        int symbol = after(bytes, offset);
        int price = after(bytes, symbol);
        int volume = after(bytes, price);
        reuse.setFields(
                LongParser.parseField(bytes, offset, symbol - offset - 1),
                new String(bytes, symbol, price - symbol - 1, StandardCharsets.ISO_8859_1),
                DoubleParser.parseField(bytes, price, volume - price - 1),
                IntParser.parseField(bytes, volume, after(bytes, volume) - volume - 1));
        return reuse;
    }

    /** Skips the header, which is the one line that {@link #readRecord} declines. */
    @Override
    public Tick nextRecord(Tick reuse) throws IOException {
        Tick tick = super.nextRecord(reuse);
        return tick != null || reachedEnd() ? tick : super.nextRecord(reuse);
    }

    private static int after(byte[] bytes, int from) {
        int at = from;
        while (bytes[at] != ',') {
            at++;
        }
        return at + 1;
    }
}
